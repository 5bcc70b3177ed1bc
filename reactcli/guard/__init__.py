"""What stands between a call and the world: approvals, paths and secrets."""
