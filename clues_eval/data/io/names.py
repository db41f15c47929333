"""What people call their columns."""

from clues_eval.data.io.records import key

TEXT = (
    "text",
    "context",
    "sentence",
    "passage",
    "review",
    "content",
    "comment",
    "message",
    "utterance",
    "tweet",
    "body",
    "document",
    "feedback",
    "文本",
    "内容",
    "评论",
)
LABEL = ("label", "labels", "class", "category", "gold_label", "sentiment", "intent", "topic", "target", "标签", "类别")
PAIRS = (
    ("premise", "hypothesis"),
    ("sentence1", "sentence2"),
    ("sentence_a", "sentence_b"),
    ("text1", "text2"),
    ("text_a", "text_b"),
    ("question1", "question2"),
    ("passage", "question"),
    ("question", "sentence"),
)
QUESTION = ("question", "query")
TOKENS = ("tokens", "words")
TAGS = ("ner_tags", "tags", "ner", "entities", "spans", "labels", "label")
KNOWN = {
    key(name) for names in (TEXT, LABEL, *PAIRS, QUESTION, TOKENS, TAGS, ("id", "answer", "title")) for name in names
}
