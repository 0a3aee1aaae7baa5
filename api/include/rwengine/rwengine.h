#pragma once

// Loading, rewriting and running models. Bad input throws std::runtime_error, with a message that
// is meant for the user.

#include "rwengine/kernel.h"
#include "rwengine/model.h"
#include "rwengine/rules.h"
#include "rwengine/session.h"
#include "rwengine/tensor.h"
