format: 1
title: FewCLUE
credit: >-
  Xu et al. 2021. These are four of its nine tasks, with their public test sets, so an average here cannot be set
  beside one over all nine. Each source data set keeps its own terms.
url: https://raw.githubusercontent.com/CLUEbenchmark/FewCLUE/62a02c6f31cf32814cfe522f78ef088228840f8d
tasks:
  eprstmt:
    text: [sentence]
    label: label
    id: id
    test: datasets/eprstmt/test_public.json
    train:
      32:
        - datasets/eprstmt/train_0.json
        - datasets/eprstmt/train_1.json
        - datasets/eprstmt/train_2.json
        - datasets/eprstmt/train_3.json
        - datasets/eprstmt/train_4.json
  tnews:
    text: [sentence]
    label: label_desc
    sampling: stratified
    id: id
    test: datasets/tnews/test_public.json
    train:
      240:
        - datasets/tnews/train_0.json
        - datasets/tnews/train_1.json
        - datasets/tnews/train_2.json
        - datasets/tnews/train_3.json
        - datasets/tnews/train_4.json
  ocnli:
    text: [sentence1, sentence2]
    label: label
    id: id
    test: datasets/ocnli/test_public.json
    train:
      32:
        - datasets/ocnli/train_0.json
        - datasets/ocnli/train_1.json
        - datasets/ocnli/train_2.json
        - datasets/ocnli/train_3.json
        - datasets/ocnli/train_4.json
  bustm:
    text: [sentence1, sentence2]
    label: label
    names: {0: different, 1: same}
    sampling: stratified
    id: id
    test: datasets/bustm/test_public.json
    train:
      32:
        - datasets/bustm/train_0.json
        - datasets/bustm/train_1.json
        - datasets/bustm/train_2.json
        - datasets/bustm/train_3.json
        - datasets/bustm/train_4.json
