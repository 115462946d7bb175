"""What an attacker reads off a series. The design and the audit attack with the same features."""
