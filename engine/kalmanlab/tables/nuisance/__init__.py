"""Nuisance signals: large swings that seem to mask a secret, but which an attacker subtracts."""
