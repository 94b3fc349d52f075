"""Proposals: writes that wait for a lead, and the commands that decide them."""
