"""Questions that take many fits."""

EXPERIMENTS, FOLDS, REPLICAS = 100, 5, 96  # unless asked otherwise; the replicas are those of each small fit
