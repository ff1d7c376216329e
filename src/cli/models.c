#include <inttypes.h>
#include <unistd.h>

#include "cli/command.h"
#include "front/console.h"
#include "front/report.h"
#include "model/menu.h"

#define PATIENCE_MS 20000
#define NAME_COLUMNS_MAX 60

static json_t *describe(const struct server *server, const struct menu *menu) {
    const struct offer *chosen = menu_find(menu, server->model);
    json_t *models = json_array();

    for (size_t i = 0; i < menu->count; i++) {
        const struct offer *offer = &menu->offers[i];
        json_t *window =
            offer->window_tokens ? json_integer((json_int_t)offer->window_tokens) : json_null();
        json_array_append_new(models, json_pack("{s:o, s:o, s:b}", "id", json_text_of(offer->name),
                                                "context", window, "chosen", offer == chosen));
    }
    return json_pack("{s:s, s:o, s:o}", "provider", server->provider->name, "base_url",
                     json_text_of(server->base_url), "models", models);
}

static bool print_table(struct console *console, const struct server *server,
                        const struct menu *menu) {
    const struct offer *chosen = menu_find(menu, server->model);
    SCOPED(buf) struct buf table = BUF_INIT(SIZE_MAX / 2); /* the listing has had its limit */
    size_t width = strlen("MODEL");

    for (size_t i = 0; i < menu->count; i++) {
        width = MAX(width, MIN(strlen(menu->offers[i].name), NAME_COLUMNS_MAX));
    }
    buf_printf(&table, "%-*s  CONTEXT\n", (int)width, "MODEL");
    for (size_t i = 0; i < menu->count; i++) {
        const struct offer *offer = &menu->offers[i];
        char window[24] = "-";
        if (offer->window_tokens > 0) {
            snprintf(window, sizeof window, "%" PRIu64, offer->window_tokens);
        }
        buf_printf(&table, "%-*s  %7s%s\n", (int)width, offer->name, window,
                   offer == chosen ? "  (chosen)" : "");
    }
    return console_write(console, STDOUT_FILENO, STYLE_PLAIN, buf_span(&table));
}

static int run(const struct settings *settings, const struct strv *operands) {
    struct console console = console_open(settings->verbose);
    struct notifier notifier = {console_notice, &console};
    SCOPED(http) struct http *http = NULL;
    SCOPED(server) struct server server = {0};
    SCOPED(menu) struct menu menu = {0};
    SCOPED(json) json_t *result = NULL;
    struct err e;

    (void)operands;
    if (settings->dry_run && settings->base_url) {
        return 0;
    }
    if (http_load(&e) < 0 || server_new_http(settings, &http, &e) < 0 ||
        server_choose(settings, http, &notifier, NULL, &server, &e) < 0 ||
        (!settings->dry_run && menu_fetch(&menu, &server, http, PATIENCE_MS, NULL, &e) < 0)) {
        console_error(&console, e.msg);
        if (settings->json) {
            report_print(result = json_pack("{s:o, s:[]}", "error", json_text_of(e.msg), "models"));
        }
        return status_exit_code(STATUS_MODEL_ERROR, 0);
    }
    if (settings->dry_run) {
        return 0;
    }
    menu_add_windows(&menu, &server, http, NULL);
    result = describe(&server, &menu);
    return !(settings->json ? report_print(result) : print_table(&console, &server, &menu));
}

const struct command command_models = {
    .name = "models",
    .summary = "list the models that the server offers",
    .details = "CONTEXT is the window in tokens as loaded, or - if the server does not say.",
    .groups = OPTIONS_MODEL | OPTIONS_JSON,
    .run = run,
};
