// What comes before every program in `bridge.cpp`. It can be precompiled.

// These guards leave out both of Stan's uses of TBB, so that a library needs none to be installed.
#define STAN_MATH_REV_CORE_INIT_CHAINABLESTACK_HPP
#define __TBB_concurrent_unordered_map_H
#include <unordered_map>
namespace tbb {
template <typename... Arguments>
using concurrent_unordered_map = std::unordered_map<Arguments...>;
}

// The model's usual base class has virtual functions, for which eight variants of the density would
// be compiled. Under this one, only what is called below is.
#define STAN_MODEL_MODEL_BASE_CRTP_HPP
#include <stan/math/prim/fun/Eigen.hpp>
#include <stan/math/rev/core/chainablestack.hpp>
#include <stan/model/model_header.hpp>
namespace stan::model {
template <typename Model>
struct model_base_crtp : prob_grad {
  using prob_grad::prob_grad;
};
}

#include <stan/io/json/json_data.hpp>

#include <cstring>
#include <iostream>
#include <random>
