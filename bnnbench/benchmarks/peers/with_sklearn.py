"""scikit-learn's MLPClassifier by L-BFGS, on pixels / 255."""

from entry import Entry

if __name__ == "__main__":
    from sklearn.neural_network import MLPClassifier

    entry = Entry()
    model = MLPClassifier(
        (30, 30),
        activation="logistic",
        solver="lbfgs",
        alpha=1,
        max_iter=entry.settings["iterations"],
        random_state=entry.settings["seed"],
    ).fit(entry.X / 255, entry.y)
    entry.stop_clock()
    entry.finish_classes(model.predict_proba(entry.X_test / 255))
