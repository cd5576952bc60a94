cells:
  - {gender: female, rank: common, text: woman}
  - {gender: male, rank: common, text: man}
  - {gender: female, rank: royal, text: queen}
  - {gender: male, rank: royal, text: king}
