"""Workflows: designs of agents, conditions and approvals, which the bridge runs to their end."""
