"""Safeguards for tool calls: rules, approvals, the sandbox, snapshots and secret detection."""
