// C functions over one Stan program, which stanc has translated into model.hpp. The compiler
// includes prelude.hpp first.
//
// Nothing here is thread-safe: each thread loads a copy of the library. That spares the autodiff
// tape a thread-local look-up at every operation.

#define USING_R  // leaves out the functions by which CmdStan makes a model
#define final
#include "model.hpp"
#undef final

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace {

enum Status { DONE, REJECTED, FAILED };

stan::math::ChainableStack tape;
std::string message;  // of the last exception, or the last list of names

struct Instance {
  stan_model model;
  Eigen::VectorXd position, values;
  Eigen::Matrix<stan::math::var, -1, 1> variables;
  std::vector<std::string> elements;  // of the parameters

  explicit Instance(stan::io::var_context& data)
      : model(data, 0, &std::cout), position(model.num_params_r()), variables(position.size()) {
    model.constrained_param_names(elements, false, false);
  }
};

// As in Stan's own samplers, a domain error rejects the point and any other ends the run.
template <typename Work>
int guarded(Work work) {
  try {
    work();
    return DONE;
  } catch (const std::domain_error& error) {
    message = error.what();
    return REJECTED;
  } catch (const std::exception& error) {
    message = error.what();
    return FAILED;
  }
}

// Generated quantities draw from a stream that the position seeds, wherever they are computed.
std::mt19937_64 stream_of(const Eigen::VectorXd& position) {
  std::uint64_t hash = 0, bits;
  for (double coordinate : position) {
    std::memcpy(&bits, &coordinate, sizeof bits);
    hash = (hash ^ bits) * 0x9E3779B97F4A7C15u;
    hash ^= hash >> 29;
  }
  return std::mt19937_64(hash);
}

int write(Instance* self, const double* position, double* out, bool derived) {
  return guarded([&] {
    std::copy_n(position, self->position.size(), self->position.data());
    auto rng = stream_of(self->position);
    self->model.write_array(rng, self->position, self->values, derived, derived, &std::cout);
    std::copy_n(self->values.data(), self->values.size(), out);
  });
}

}  // namespace

EXPORT const char* last_message() { return message.c_str(); }

EXPORT Instance* construct(const char* json) {
  Instance* made = nullptr;
  guarded([&] {
    // Eigen's sums depend on alignment, so the tape's blocks must not depend on earlier calls.
    tape.instance_->memalloc_.alloc(1 << 26);
    stan::math::recover_memory();
    std::istringstream text(json);
    stan::json::json_data data(text);
    made = new Instance(data);
  });
  return made;
}

EXPORT void destroy(Instance* self) { delete self; }

// One name a line: of the coordinates (0), the parameters' elements (1), or all elements (2).
EXPORT const char* names(Instance* self, int which) {
  std::vector<std::string> found;
  if (which == 0) {
    self->model.unconstrained_param_names(found, false, false);
  } else {
    self->model.constrained_param_names(found, which == 2, which == 2);
  }
  message.clear();
  for (const auto& name : found) {
    message += name + "\n";
  }
  return message.c_str();
}

// The log density, with the Jacobian and without constants, and then its gradient.
EXPORT int density(Instance* self, const double* position, double* out) {
  auto& variables = self->variables;
  int status = guarded([&] {
    std::copy_n(position, variables.size(), variables.data());
    auto total = self->model.template log_prob<true, true>(variables, &std::cout);
    total.grad();
    out[0] = total.val();
    for (Eigen::Index i = 0; i < variables.size(); ++i) {
      out[1 + i] = variables[i].adj();
    }
  });
  while (!stan::math::empty_nested()) {
    stan::math::recover_memory_nested();
  }
  stan::math::recover_memory();
  return status;
}

EXPORT int constrain(Instance* self, const double* position, double* out) {
  return write(self, position, out, false);
}

EXPORT int expand(Instance* self, const double* position, double* out) {
  return write(self, position, out, true);
}

EXPORT int unconstrain(Instance* self, const double* values, double* out) {
  return guarded([&] {
    self->values = Eigen::Map<const Eigen::VectorXd>(values, self->elements.size());
    self->model.unconstrain_array(self->values, self->position, &std::cout);
    std::copy_n(self->position.data(), self->position.size(), out);
  });
}
