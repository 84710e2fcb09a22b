"""What a search asks of MIMT-CNN."""

from types import SimpleNamespace

from ml.link.architecture import load_model
from ml.link.mimt.training import fit

ARCHITECTURE = SimpleNamespace(fit=fit, load=load_model)
