# An inflected form is not a concatenation, so the cells are listed.
cells:
  - {verb: walk, form: plain, text: walk}
  - {verb: walk, form: third, text: walks}
  - {verb: walk, form: past, text: walked}
  - {verb: play, form: plain, text: play}
  - {verb: play, form: third, text: plays}
  - {verb: play, form: past, text: played}
  - {verb: work, form: plain, text: work}
  - {verb: work, form: third, text: works}
  - {verb: work, form: past, text: worked}
  - {verb: eat, form: plain, text: eat}
  - {verb: eat, form: third, text: eats}
  - {verb: eat, form: past, text: ate}
  - {verb: write, form: plain, text: write}
  - {verb: write, form: third, text: writes}
  - {verb: write, form: past, text: wrote}
  - {verb: speak, form: plain, text: speak}
  - {verb: speak, form: third, text: speaks}
  - {verb: speak, form: past, text: spoke}
