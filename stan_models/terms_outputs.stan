// Include this file in a model block, once `outputs` holds the network's: it adds the other terms.
if (J) {
  outputs = outputs + x_linear * linear;
}
for (f in 1 : F) {
  outputs = outputs + effects[level[f]];
}
