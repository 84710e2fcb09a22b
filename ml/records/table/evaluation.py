"""Scores a served table model."""

from ml.errors import InputError
from ml.family import Json
from ml.metrics import classification_report
from ml.records.examples import LabelledRows
from ml.records.table.dataset import TableDataset, class_key
from ml.records.table.model import TableModel
from ml.records.types import Answers


def evaluate(model: TableModel, table: TableDataset) -> Json:
    """The dataset may order its columns otherwise than the one that the model learned from."""
    if missing := [name for name in model.columns if name not in table.columns]:
        raise InputError(
            f"The dataset has no feature {missing[0]!r}, which the model needs. Upload it with "
            f"that column and, if it was left out, map it: {missing[0]}=feature.",
            code="missing_column",
        )
    inputs = table.examples.features[:, [table.columns.index(name) for name in model.columns]]
    return score(model.predict(inputs), table.examples)


def score(answers: Answers, examples: LabelledRows) -> Json:
    """No class of a table is known to be the dangerous one, so none counts as critical."""
    known = {class_key(name): name for name in answers.classes}
    names = [known.get(class_key(name), name) for name in examples.classes]
    truth = [names[label] for label in examples.labels]
    metrics = classification_report(truth, answers.names, [*answers.classes])
    return metrics | {"critical_count": 0, "critical_missed": 0}
