// Scores with a known sd, whose means have a conjugate prior; and parts that test the importer.
data {
  int<lower=1> N;
  array[N] matrix[2, 3] y;
  real<lower=0> sd;
  real least;           // mu[1, 1] is rejected below this
  int<lower=1> row;     // beyond 2, the model block has an index error
  real most_generated;  // generated quantities are rejected where mu[1, 1] is above this
}
parameters {
  matrix[2, 3] mu;
  simplex[3] shares;
  real<lower=0> rate;
}
transformed parameters {
  vector[2] first_column = mu[ : , 1];
}
model {
  if (mu[row, 1] < least) {
    reject("too low: ", mu[row, 1]);
  }
  to_vector(mu) ~ normal(0, 2);
  for (n in 1 : N) {
    to_vector(y[n]) ~ normal(to_vector(mu), sd);
  }
  shares ~ dirichlet([2, 3, 5]');
  rate ~ gamma(3, 2);
}
generated quantities {
  real replicate = normal_rng(mu[1, 3], sd);
  array[0] real nothing;
  if (mu[1, 1] > most_generated) {
    reject("too high");
  }
}
