"""Small networks over words, with no pretrained model."""
