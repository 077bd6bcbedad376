"""`cross_validate`: from scikit-learn's estimators and splitters to a design."""

from collections.abc import Iterator

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, check_cv

from gda._base.checks import check_choice, check_count, is_number
from gda._base.progress import ProgressLine
from gda._base.typing import Array, Data, Indices
from gda.estimators.base import options_of
from gda.fitting.merits import MERITS
from gda.many.layout import LabelColumns
from gda.many.problems import naming
from gda.moments.folds import Folds, Strata
from gda.validation.design import Design, Problems
from gda.validation.permutations import Drawn, Given, Permutations
from gda.validation.result import CrossValidation
from gda.validation.run import Run
from gda.validation.tally import Tally


def cross_validate(
    estimator: Data,
    X: Data,
    y: Data,
    cv: Data = 5,
    groups: Data = None,
    scoring: str = "accuracy",
    generalize: bool = False,
    neighbours: Data = None,
    permutations: Data = 0,
    random_state: Data = None,
) -> CrossValidation:
    """Cross-validate one problem, or one for each slice, neighbourhood and permutation.

    Every number is what a loop over the estimator would give.

    Parameters
    ----------
    estimator : LDA, QDA or NaiveBayes
        With any options. It is left as it is.
    X : array or frame of shape (n, p), or array of shape (n, p, T)
        T slices, such as time points, that share the labels.
    y : labels of shape (n,)
    cv : int, "loo", splitter or iterable of splits, default=5
        So many stratified folds, without shuffling; leave-one-out; or as in scikit-learn.
    groups : array of shape (n,), optional
        Rows of one group stay in one fold: "loo" then leaves out a group at a time.
    scoring : {"accuracy", "balanced_accuracy", "roc_auc", "neg_log_loss"}
        As in scikit-learn, a row's log loss is at most 36.
    generalize : bool, default=False
        Test each slice's model on every slice.
    neighbours : list of arrays of columns, or sparse matrix of shape (N, p), optional
        A searchlight: a model for each of these sets of columns.
    permutations : int, or labels of shape (P, n), default=0
        Repeat it all with other labels, to find p-values. A number shuffles them within each fold
        and group; or among whole groups, if each has one class.
    random_state : int, Generator or RandomState, optional
        For the permutations.

    Returns
    -------
    CrossValidation

    Examples
    --------
    >>> from gda import LDA
    >>> X, y = [[0.0], [1.0], [2.0], [7.0], [8.0], [9.0]], [0, 0, 0, 1, 1, 1]
    >>> cross_validate(LDA(), X, y, cv=3).scores.tolist()
    [1.0, 1.0, 1.0]
    """
    options = options_of(estimator)
    check_choice("scoring", scoring, tuple(MERITS))
    problems = Problems(X, neighbours, options.nodata)
    if generalize and (problems.has_neighbours or not problems.has_slices):
        raise ValueError("generalize needs X of shape (n, p, T), and no neighbours")
    if not (n := problems.n_rows):
        raise ValueError("there is nothing to fit: X has no rows")
    classes, codes, _ = LabelColumns.of_one(y, n)
    labels = codes[0].astype(np.intp)
    if groups is not None:
        if len(groups) != n:
            raise ValueError(f"X has {n} rows, but groups has {len(groups)}")
        with naming("groups, read as labels"):
            groups = LabelColumns.of_one(groups, n).codes[0].astype(np.intp)
    folds = _folds(cv, problems, classes, labels, groups, options.half_life is not None)
    shuffled = Permutations()
    if not is_number(permutations):
        shuffled = Given(permutations, classes, n)
    else:
        check_count("permutations", permutations, least=0)
        if permutations:
            shuffled = Drawn(int(permutations), random_state, labels, folds, groups)
    design = Design(options, problems, classes, labels, folds, shuffled, bool(generalize))
    tally = Tally(design, scoring)
    with ProgressLine(design.n_models, "models") as progress:
        for each in design.with_moved_folds():
            Run(each, tally, progress).everything()
    tally.warn()
    return tally.result(repr(estimator))


def _folds(
    cv: Data,
    problems: Problems,
    classes: Array,
    labels: Indices,
    groups: Indices | None,
    ordered: bool,
) -> Folds:
    n = len(labels)
    if isinstance(cv, str):
        check_choice("cv, as a string,", cv, ("loo",))
        return Folds.each_row(n) if groups is None else Folds.numbered(groups, groups.max() + 1)
    if is_number(cv):
        check_count("cv", cv, least=2)
        if groups is not None:
            return Folds.numbered(split_groups(labels, groups, cv), cv)
        if cv > (sizes := np.bincount(labels)).max():
            raise ValueError(
                f"{cv} folds are more than the {sizes.max()} rows of the largest class"
            )
        return Folds.numbered(Strata(sizes, cv).folds(labels), cv)
    positions = np.arange(n)

    def splits() -> Iterator[tuple[Indices, Indices]]:
        splitter = check_cv(cv, labels, classifier=True)
        for fold, split in enumerate(splitter.split(positions[:, None], labels, groups)):
            try:
                train, test = (
                    positions[np.asarray(rows)] if len(rows) else positions[:0] for rows in split
                )
            except IndexError as error:
                raise ValueError(f"fold {fold} has rows that X lacks: {error}") from None
            if not (len(train) and len(test)):
                raise ValueError(f"fold {fold} has no {'test' if len(train) else 'training'} rows")
            yield train, test

    folds = Folds.of(splits(), n, ordered)
    if not len(folds.tests):
        raise ValueError("cv gave no splits")
    return folds


def split_groups(labels: Indices, groups: Indices, count: int) -> Indices:
    """The fold of each row, with whole groups in each and the classes as even as they allow."""
    if count > groups.max() + 1:
        raise ValueError(f"{count} folds are more than the {groups.max() + 1} groups")
    folds = np.empty(len(labels), np.intp)
    for fold, (_, test) in enumerate(StratifiedGroupKFold(count).split(labels, labels, groups)):
        if not len(test):
            raise ValueError(f"the groups are too few or uneven to fill {count} folds: take fewer")
        folds[test] = fold
    return folds
