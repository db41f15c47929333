format: 1
title: Intents
credit: >-
  Casanueva et al. 2020, Larson et al. 2019 and Liu et al. 2019, with the few-shot sets of Mehri et al. 2020.
  Each source data set keeps its own terms.
url: https://raw.githubusercontent.com/jianguoz/Few-Shot-Intent-Detection/fa9553312b1dba54b1be0aae2d30b13171f898e5
tasks:
  banking77:
    sampling: per-label
    test: Datasets/BANKING77/test
    train:
      5: [Datasets/BANKING77/train_5]
      10: [Datasets/BANKING77/train_10]
  clinc150:
    sampling: per-label
    test: Datasets/CLINC150/test
    train:
      5: [Datasets/CLINC150/train_5]
      10: [Datasets/CLINC150/train_10]
  hwu64:
    sampling: per-label
    test: Datasets/HWU64/test
    train:
      5: [Datasets/HWU64/train_5]
      10: [Datasets/HWU64/train_10]
