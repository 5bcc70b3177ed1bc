"""What stands between a call and the world: rules, approvals, the sandbox, snapshots and secrets."""
