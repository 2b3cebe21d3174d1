"""What an operator allows: policy, quotas, approvals and guards."""
