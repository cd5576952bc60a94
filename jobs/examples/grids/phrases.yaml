template: "{attribute} {object}"
factors:
  attribute: [hot, red, white, black, big, cold, green]
  object: [dog, herring, house, hole, apple, war, car]
