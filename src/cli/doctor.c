#include "front/doctor.h"
#include "cli/command.h"

const struct command command_doctor = {
    .name = "doctor",
    .summary = "see what works here, and how to fix the rest",
    .details = "Asks the model for one word, for up to --timeout or a minute, and starts real\n"
               "sandboxes. Exits with 0 if a conversation could run, else with 1.",
    .groups = OPTIONS_SANDBOX | OPTIONS_NETWORK | OPTIONS_MODEL | OPTIONS_TIME | OPTIONS_JSON,
    .run_unloaded = doctor_run,
};
