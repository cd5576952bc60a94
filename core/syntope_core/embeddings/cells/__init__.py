"""Grids of factors, and the files that give their cells a text, an image or a vector.

grid                             the factors, and each row's cell and item
stimuli, pairing                 what a model is shown, and which outputs follow which inputs
copies                           which rows only repeat others
vectors, subwords                a vector for each row
statistics, stored_statistics    each observed cell's count, mean and scatter

Files
    gridfile, unimorph, syntaxgym
    table, columns, numbers
"""
