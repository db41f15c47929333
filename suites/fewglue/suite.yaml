format: 1
title: FewGLUE
credit: >-
  Schick and Schütze 2021 drew the training sets from SuperGLUE (Wang et al. 2019). The test sets are SuperGLUE's
  validation sets. Each source data set keeps its own terms.
url: https://raw.githubusercontent.com/THUDM/P-tuning/f4225d4d8003868b31ed659dfe9732a351ad42d9
tasks:
  boolq:
    text: [passage, question]
    label: label
    id: idx
    test: FewGLUE_32dev/BoolQ/val.jsonl
    train:
      32: [FewGLUE_32dev/BoolQ/train.jsonl]
  cb:
    text: [premise, hypothesis]
    label: label
    id: idx
    test: FewGLUE_32dev/CB/val.jsonl
    train:
      32: [FewGLUE_32dev/CB/train.jsonl]
  rte:
    text: [premise, hypothesis]
    label: label
    id: idx
    test: FewGLUE_32dev/RTE/val.jsonl
    train:
      32: [FewGLUE_32dev/RTE/train.jsonl]
