format: 1
title: CrossNER
credit: Liu et al. 2021; MIT licence. The text is from Wikipedia.
url: https://raw.githubusercontent.com/zliucr/CrossNER/2e7ba2a7798c961e3f29fbc51252c5a8d40224bf
tasks:
  ai:
    names:
      metrics: metric
      misc: miscellaneous entity
      programlang: programming language
    test: ner_data/ai/test.txt
    train:
      100: [ner_data/ai/train.txt]
  literature:
    names:
      literarygenre: literary genre
      misc: miscellaneous entity
    test: ner_data/literature/test.txt
    train:
      100: [ner_data/literature/train.txt]
  music:
    names:
      misc: miscellaneous entity
      musicalartist: musical artist
      musicalinstrument: musical instrument
      musicgenre: music genre
    test: ner_data/music/test.txt
    train:
      100: [ner_data/music/train.txt]
  politics:
    names:
      misc: miscellaneous entity
      politicalparty: political party
    test: ner_data/politics/test.txt
    train:
      200: [ner_data/politics/train.txt]
  science:
    names:
      academicjournal: academic journal
      astronomicalobject: astronomical object
      chemicalcompound: chemical compound
      chemicalelement: chemical element
      misc: miscellaneous entity
    test: ner_data/science/test.txt
    train:
      200: [ner_data/science/train.txt]
