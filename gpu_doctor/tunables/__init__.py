"""TunableOp: its keys and files, and recording, planning, tuning and verifying them."""
