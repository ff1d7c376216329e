#include "session/lodging.h"

#include "core/mem.h"

#define AT(member) offsetof(struct settings, member)

#define OWN_FILES "has the files that its owner gave it"
#define OWN_LIMITS "has the limits that its owner gave it"
#define OWN_NETWORK "has its own network, which only its owner can limit"

static const struct refusal {
    size_t offset;
    const char *why;
    bool is_harmless; /* as a standing setting, which is then meant for the other runtimes */
} refusals[] = {
    {AT(image), OWN_FILES, true},     {AT(dockerfile), OWN_FILES, true},
    {AT(workspace), OWN_FILES},       {AT(volumes), OWN_FILES},
    {AT(private_folders), OWN_FILES}, {AT(user), "runs as the user that --connect gives"},
    {AT(memory_bytes), OWN_LIMITS},   {AT(cpus), OWN_LIMITS},
    {AT(pids), OWN_LIMITS},           {AT(disk_bytes), OWN_LIMITS},
    {AT(oci_runtime), OWN_LIMITS},    {AT(gpus), OWN_LIMITS},
    {AT(net), OWN_NETWORK},           {AT(allow), OWN_NETWORK},
    {AT(deny), OWN_NETWORK},          {AT(secrets), OWN_NETWORK},
};

static int check_unused(const struct settings *settings, struct err *e) {
    static const size_t own[] = {AT(connect), AT(connect_timeout_ms), AT(lease_ms),
                                 AT(leaves_running)};

    for (size_t i = 0; i < COUNT(own); i++) {
        const struct option *option = option_of(own[i]);
        bool fits_pod = own[i] == AT(connect_timeout_ms) || own[i] == AT(lease_ms);
        if (option_came_as_flag(option, settings) &&
            !(fits_pod && settings_choose_kubernetes(settings))) {
            return err_set(e, -EINVAL, "--%s needs --sandbox external%s", option->name,
                           fits_pod ? " or kubernetes" : "");
        }
    }
    return 0;
}

static int check_one(const struct settings *settings, const struct refusal *refusal,
                     const struct notifier *notifier, struct err *e) {
    const struct option *option = option_of(refusal->offset);
    const char *source = option_source(option, settings);
    bool is_flag = option_came_as_flag(option, settings);

    if (!source || (refusal->offset == AT(net) && strcmp(settings->net, "open") == 0)) {
        return 0;
    }
    if (refusal->is_harmless && !is_flag) {
        notify(notifier, NOTICE_DETAIL, "%s is not for an external sandbox", source);
        return 0;
    }
    SCOPED(mem) char *where = is_flag ? xstrdup("") : xasprintf(" (set by %s)", source);
    return err_set(e, -EINVAL,
                   "--%s%s cannot be honoured: an external sandbox %s. Leave it out, or use "
                   "--sandbox docker or native",
                   option->name, where, refusal->why);
}

int lodging_check(const struct settings *settings, const struct notifier *notifier, struct err *e) {
    if (!settings_choose_external(settings)) {
        return check_unused(settings, e);
    }
    if (!settings->connect || span_trim(span_of(settings->connect)).len == 0) {
        return err_set(e, -EINVAL,
                       "--sandbox external needs a command that gives a shell there, as in "
                       "--connect 'docker exec -i NAME sh'");
    }
    for (size_t i = 0; i < COUNT(refusals); i++) {
        if (check_one(settings, &refusals[i], notifier, e) < 0) {
            return e->code;
        }
    }
    return 0;
}
