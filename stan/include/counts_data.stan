// One row for each response category that was used in a unit.
int n_rows;
array[n_rows] int row_unit;
vector[n_rows] row_count;
