"""Published (RMSE, log-likelihood) on the standard UCI splits, with one hidden layer of 50 (protein: 100).

PBP: Hernandez-Lobato and Adams 2015. MC dropout: Gal's DropoutUncertaintyExps. Deep ensembles:
Lakshminarayanan et al. 2017. HMC: Bui et al. 2016, tuned per table, width not stated.
"""

SOURCES = ("PBP", "MC dropout", "deep ensembles", "HMC")

UCI_RESULTS = {
    "boston": ((3.014, -2.574), (2.90, -2.40), (3.28, -2.41), (2.76, -2.27)),
    "concrete": ((5.667, -3.161), (4.82, -2.93), (6.03, -3.06), (4.12, -2.72)),
    "energy": ((1.804, -2.042), (0.54, -1.21), (2.09, -1.38), (0.48, -0.93)),
    "kin8nm": ((0.098, 0.896), (0.08, 1.14), (0.09, 1.20), (0.06, 1.35)),
    "naval": ((0.006, 3.731), (0.00, 4.45), (0.00, 5.63), (0.00, 7.31)),
    "power": ((4.124, -2.837), (4.01, -2.80), (4.11, -2.79), (3.73, -2.70)),
    "protein": ((4.732, -2.973), (4.27, -2.87), (4.71, -2.83), (3.91, -2.77)),
    "wine": ((0.635, -0.968), (0.62, -0.93), (0.64, -0.94), (0.63, -0.91)),
    "yacht": ((1.015, -1.634), (0.67, -1.25), (1.58, -1.18), (0.56, -1.62)),
}
