"""What a port to another provider will change, weaken or block, found without sending anything."""

from toolwire.audit.auditing import audit
from toolwire.audit.report import Finding, Report, Target

__all__ = ["Finding", "Report", "Target", "audit"]
