#include <inttypes.h>
#include <unistd.h>

#include "cli/command.h"
#include "front/console.h"
#include "front/report.h"
#include "model/catalog.h"

#define PATIENCE_MS 20000
#define NAME_COLUMNS_MAX 60

static json_t *describe(const struct server *server, const struct catalog *catalog) {
    const struct offer *chosen = catalog_find(catalog, server->model);
    json_t *models = json_array();

    for (size_t i = 0; i < catalog->count; i++) {
        const struct offer *offer = &catalog->offers[i];
        json_t *window =
            offer->window_tokens ? json_integer((json_int_t)offer->window_tokens) : json_null();
        json_array_append_new(models, json_pack("{s:o, s:o, s:b}", "id", json_text_of(offer->name),
                                                "context", window, "chosen", offer == chosen));
    }
    return json_pack("{s:s, s:o, s:o}", "provider", server->provider->name, "base_url",
                     json_text_of(server->base_url), "models", models);
}

static bool print_table(struct console *console, const struct server *server,
                        const struct catalog *catalog) {
    const struct offer *chosen = catalog_find(catalog, server->model);
    SCOPED(buf) struct buf table = BUF_INIT(SIZE_MAX / 2); /* the listing has had its limit */
    size_t width = strlen("MODEL");

    for (size_t i = 0; i < catalog->count; i++) {
        width = MAX(width, MIN(strlen(catalog->offers[i].name), NAME_COLUMNS_MAX));
    }
    buf_printf(&table, "%-*s  CONTEXT\n", (int)width, "MODEL");
    for (size_t i = 0; i < catalog->count; i++) {
        const struct offer *offer = &catalog->offers[i];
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
    SCOPED(catalog) struct catalog catalog = {0};
    SCOPED(json) json_t *result = NULL;
    struct err e;

    (void)operands;
    if (server_new_http(settings, &http, &e) < 0 ||
        server_choose(settings, http, &notifier, NULL, &server, &e) < 0 ||
        catalog_list(&catalog, &server, http, PATIENCE_MS, NULL, &e) < 0) {
        console_error(&console, e.msg);
        if (settings->json) {
            report_print(result = json_pack("{s:o, s:[]}", "error", json_text_of(e.msg), "models"));
        }
        return status_exit_code(STATUS_MODEL_ERROR, 0);
    }
    catalog_add_windows(&catalog, &server, http, NULL);
    result = describe(&server, &catalog);
    return !(settings->json ? report_print(result) : print_table(&console, &server, &catalog));
}

const struct command command_models = {
    .name = "models",
    .summary = "list the models that the server offers",
    .details = "CONTEXT is the window in tokens as loaded, or - if the server does not say.",
    .groups = OPTIONS_MODEL | OPTIONS_JSON,
    .run = run,
};
