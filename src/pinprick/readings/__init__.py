"""What a model's output means."""

from pinprick.readings import boxes, decisions, masks, scores, tags, text, unread, values

type AnyReading = (
    decisions.Labels
    | decisions.RankedLabels
    | decisions.OneHot
    | scores.Scores
    | scores.NamedScores
    | scores.Binary
    | tags.TagScores
    | tags.TagNames
    | values.Values
    | values.Embedding
    | values.Signal
    | text.Text
    | masks.LabelMap
    | masks.ScoreMap
    | masks.ClassMaps
    | masks.NamedMasks
    | boxes.ListedBoxes
    | boxes.Anchors
    | unread.Unread
)
"""Every reading that a run can store. A class's name is its tag in run.db."""
