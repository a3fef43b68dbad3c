"""Models with scikit-learn's names, parameters and methods."""

from nearwise.estimators.classification import KNeighborsClassifier, RadiusNeighborsClassifier
from nearwise.estimators.parameters import check_algorithm, check_parameters, checked_weights, keep_parameters
from nearwise.estimators.regression import KNeighborsRegressor, RadiusNeighborsRegressor
from nearwise.estimators.selection import KNeighborsClassifierCV, KNeighborsRegressorCV
from nearwise.estimators.unsupervised import (
    KNeighborsTransformer,
    NearestNeighbors,
    RadiusNeighborsTransformer,
    kneighbors_graph,
    radius_neighbors_graph,
)
