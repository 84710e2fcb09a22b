"""The LiDAR paper's stack: a decision tree, XGBoost, GBDT and KNN under a meta-learner."""
