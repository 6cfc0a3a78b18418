"""From text to numbers: words, stems, the vocabulary, spelling and parts of speech."""
