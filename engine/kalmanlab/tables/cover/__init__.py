"""What seems to hide a secret in a series, but can be taken out of it by an attacker."""
