"""What `tepi validate` needs."""

from tepi.evaluation.agreement import MEASURES
from tepi.evaluation.validation import validate_folder
from tepi.results.folder import VALIDATION

__all__ = ["MEASURES", "VALIDATION", "validate_folder"]
