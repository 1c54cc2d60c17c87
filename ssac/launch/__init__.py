"""Check a scenario and run its three roles, here or in processes of their own."""
