"""A flight log's whole review, without the service."""

from ml.flight.diagnosis import diagnose
from ml.flight.radios import Radio, built_in_radios
from ml.readers.flights import read_flight


def diagnosed(path, radio=None, **columns):
    log = read_flight(path, radio, columns=columns)
    return diagnose(log, built_in_radios().get(log.radio, Radio()))


def kinds(diagnosis):
    return [finding.kind for finding in diagnosis.findings]
