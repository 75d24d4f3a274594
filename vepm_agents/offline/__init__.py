"""From a log to a policy, with a value that can be trusted. None of it needs torch."""

from vepm_agents.estimate import Estimate
from vepm_agents.offline.plan import Plan
lazy from vepm_agents.offline.planning import plan_from_log

__all__ = ["Estimate", "Plan", "plan_from_log"]
