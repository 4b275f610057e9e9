// The effects of coaching in eight schools (Rubin, 1981), each a mean plus a scaled deviation.
data {
  int<lower=1> schools;
  vector[schools] estimate;
  vector<lower=0>[schools] error;
}
parameters {
  real mu;
  real<lower=0> tau;
  vector[schools] deviation;
}
transformed parameters {
  vector[schools] effect = mu + tau * deviation;
}
model {
  mu ~ normal(0, 5);
  tau ~ cauchy(0, 5);
  deviation ~ std_normal();
  estimate ~ normal(effect, error);
}
