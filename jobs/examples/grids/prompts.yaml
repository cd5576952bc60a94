templates:
  - "{time}, {subject} {adverb}"
  - "It is simple. {time}, {subject} {adverb}"
  - "As everyone knows: {time}, {subject} {adverb}"
  - "And so it goes. {time} {subject} {adverb}"
factors:
  time: [These days, Last year]
  subject: [he, they]
  adverb: [often, never, also]
