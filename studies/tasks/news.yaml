format: 1
kind: classification
description: Choose the topic of the news item.
question: Which topic?
labels: [World, Sports, Business, Sci/Tech]
label_words: {World: world, Sports: sports, Business: business, Sci/Tech: technology}
templates:
  default:
    cloze: "{mask} news: {context}"  # from PET (Schick and Schütze 2021)
