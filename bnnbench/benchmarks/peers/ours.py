"""bnnbench. The settings name the estimator, the method and their options."""

from entry import Entry

import bnnbench

if __name__ == "__main__":
    entry = Entry()
    name, options = entry.settings["method"]
    method = getattr(bnnbench, name)(**options)
    model = getattr(bnnbench, entry.settings["estimator"])(
        method=method, random_state=entry.settings["seed"], **entry.settings["options"]
    )
    model.fit(entry.X, entry.y)
    entry.stop_clock()
    entry.time_again(lambda: model.fit(entry.X, entry.y))
    if entry.classifies:
        draws = model.posterior_.draws if entry.settings.get("keep_draws") else None
        entry.finish_classes(model.predict_proba(entry.X_test), draws=draws)
    else:
        scores = model.scores(entry.X_test, entry.y_test)
        entry.finish(log_likelihood=scores["log_likelihood"], mse=scores["rmse"] ** 2)
