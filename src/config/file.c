/* Parses the text of neardns.conf with libconfuse. It does no I/O, and only one thread may use it
 * at a time. */
#include "config/sources.h"

#include <confuse.h>
#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "config/build.h"
#include "config/tidy.h"

struct parser {
    const char *file;
    cfg_t *top;
    struct nd_config *config;
    struct nd_zone_section section; /* the zone section that is being read */
    int result;
};

/* The parser is global because libconfuse passes no context pointer to its callbacks. */
static struct parser *parser;

static void on_syntax_error(cfg_t *cfg, const char *format, va_list args)
{
    if (parser->result < 0)
        return;

    struct nd_place at = { parser->file, cfg->line, NULL };
    char cause[160];
    if (strcmp(format, "no such option '%s'") == 0) {
        at.setting = va_arg(args, const char *);
        bool misplaced = nd_setting_find(at.setting) >= 0 || strcasecmp(at.setting, "zone") == 0;
        snprintf(cause, sizeof(cause), "%s",
                 misplaced ? "not allowed in a zone section (move it to the top level)"
                           : "unknown setting (see neardns.conf(5); a list needs {braces})");
    } else {
        char message[80];
        vsnprintf(message, sizeof(message), format, args);
        snprintf(cause, sizeof(cause), "%s (write name = value, or name = {value, value})",
                 message);
    }
    parser->result = nd_config_fail(parser->config, at, "%s", cause);
}

/* Fails if the text uses an environment variable that is not set. */
static int check_variables(const char *text, struct nd_place at)
{
    char name[64];
    if (sscanf(strchrnul(text, *ND_UNSET_MARK), "%*[" ND_UNSET_MARK "]%63[^" ND_UNSET_MARK "]",
               name) < 1)
        return 0;
    return nd_config_fail(parser->config, at,
                          "the environment variable %s is not set (set it, or use ${%s:-value})",
                          name, name);
}

/* Whether a flag overrides the setting. `title` is the name of the zone section that holds the
 * setting, or NULL at the top level. */
static bool is_overridden(enum nd_setting_id id, const char *title)
{
    struct nd_name zone;
    if (id == ND_SET_UPSTREAM)
        return nd_name_parse(title ?: ".", &zone) == 0 &&
               nd_zones_set_by_flags(parser->config, &zone);
    return !title && parser->config->settings->flags.of[id].count;
}

/* Warns that "=" discards the values that earlier files gave a list. Files in conf.d often have
 * different authors, and it is easy to write "=" where "+=" was meant. */
static void warn_of_dropped(const struct nd_values *list, struct nd_place at)
{
    for (size_t first = 0, end = 0; first < list->count; first = end) {
        struct nd_place from = list->items[first].at;
        while (end < list->count && list->items[end].at.file == from.file)
            end++;
        nd_config_warn(parser->config, at, "drops the %zu value%s from %s:%u (use += to add)",
                       end - first, end - first > 1 ? "s" : "", from.file, from.line);
    }
}

static int add_value(struct nd_scope *scope, cfg_t *cfg, cfg_opt_t *opt, const char *text)
{
    enum nd_setting_id id = nd_setting_find(opt->name);
    const struct nd_setting *setting = &nd_settings[id];
    const struct nd_values *earlier = &scope->of[id];
    struct nd_place at = { parser->file, cfg->line, setting->name };
    if (check_variables(text, at) < 0)
        return is_overridden(id, cfg_title(cfg)) ? 0 : -EINVAL;

    /* After "=", libconfuse has emptied its own list, so this value is the only one in it. */
    bool replaces = cfg_opt_size(opt) == 1;
    const struct nd_value *last = earlier->count ? &earlier->items[earlier->count - 1] : NULL;
    if (replaces && last && last->at.file == parser->file)
        return nd_config_fail(parser->config, at, "already set on line %u (%s)", last->at.line,
                              setting->list_max ? "use += to add to it" : "remove one of the two");

    if (replaces && last && setting->list_max)
        warn_of_dropped(earlier, at);

    int ret = 0;
    if (replaces)
        nd_scope_clear(scope, id);
    else if (!last)
        ret = nd_scope_add_default(scope, id, at, parser->config);
    if (ret < 0)
        return ret;

    if (*text || !setting->list_max)
        return nd_scope_add(scope, id, text, at, parser->config);

    /* A user who empties a list does not expect its default to apply, so this is an error. */
    if (setting->default_text && !earlier->count)
        return nd_config_fail(parser->config, at,
                              "the list is empty (give a value, or remove it for the default)");
    return 0;
}

static int on_value(cfg_t *cfg, cfg_opt_t *opt, const char *text, void *stored)
{
    struct nd_scope *scope = &parser->config->settings->file;
    if (cfg != parser->top) {
        scope = &parser->section.scope;
        /* While libconfuse reads a section, the top level's line number stays at the section's
         * opening brace. */
        parser->section.at.line = parser->top->line;
    }
    *(const char **)stored = "";
    return parser->result = add_value(scope, cfg, opt, text);
}

static int add_section(const char *title, unsigned last_line)
{
    struct nd_scopes *scopes = parser->config->settings;
    struct nd_zone_section *section = &parser->section;
    section->at =
        (struct nd_place){ parser->file, section->at.line ? section->at.line : last_line, "zone" };

    int ret = check_variables(title, section->at);
    if (ret == 0)
        ret = nd_value_parse_zone(title, section->at, &section->zone, parser->config);
    if (ret < 0)
        return ret;

    struct nd_values *servers = &section->scope.of[ND_SET_UPSTREAM];
    for (size_t i = 0; i < servers->count; i++)
        servers->items[i].zone = section->zone;

    struct nd_zone_section *twin = nd_scopes_section(scopes, &section->zone);
    if (twin && twin->at.file == parser->file)
        return nd_config_fail(parser->config, section->at,
                              "\"%.64s\" already has a section on line %u (merge the two)", title,
                              twin->at.line);

    if (twin) {
        nd_config_warn(parser->config, section->at, "drops the section for \"%.64s\" from %s:%u",
                       title, twin->at.file, twin->at.line);
        nd_scope_deinit(&twin->scope);
        *twin = *section;
    } else {
        /* The limit does not count the root, which may have a section too. */
        if (scopes->section_count > ND_CONFIG_MAX_ZONES)
            return nd_config_fail(parser->config, section->at, "too many zones (at most %d)",
                                  ND_CONFIG_MAX_ZONES);
        void *all = reallocarray(scopes->sections, scopes->section_count + 1, sizeof(*section));
        if (!all)
            return -ENOMEM;
        scopes->sections = all;
        scopes->sections[scopes->section_count++] = *section;
    }
    *section = (struct nd_zone_section){ 0 };
    return 0;
}

static int on_section_end(cfg_t *cfg, cfg_opt_t *opt)
{
    parser->result = add_section(cfg_title(cfg_opt_getnsec(opt, 0)), cfg->line);

    /* libconfuse silently replaces a section by a later one with the same title. Removing each
     * section prevents that, and add_section finds duplicates by comparing domain names. */
    cfg_opt_rmnsec(opt, 0);
    return parser->result;
}

/* libconfuse is told that every value is a string, so that nd_value_parse reads the values of files
 * and of flags in the same way. */
static cfg_t *new_grammar(void)
{
    /* A zone section shares the end of the top level's array, where the zone settings are. */
    cfg_opt_t options[1 + ND_SETTING_COUNT + 1] = { 0 }, *settings = options + 1;
    options[0] =
        (cfg_opt_t)CFG_SEC("zone", settings + ND_SET_FIRST_PER_ZONE, CFGF_MULTI | CFGF_TITLE);
    for (int id = 0; id < ND_SETTING_COUNT; id++) {
        cfg_flag_t flags = CFGF_NODEFAULT | (nd_settings[id].list_max ? CFGF_LIST : 0);
        settings[id] = (cfg_opt_t)CFG_STR_CB(nd_settings[id].name, NULL, flags, on_value);
    }

    cfg_t *cfg = cfg_init(options, CFGF_NOCASE);
    if (!cfg)
        return NULL;
    cfg_set_error_function(cfg, on_syntax_error);
    cfg_set_validate_func(cfg, "zone", on_section_end);

    /* Each list starts with a dummy value that stands for the values of earlier files. "+=" keeps
     * the dummy and "=" removes it, which is how add_value tells the two apart. */
    for (int id = 0; id < ND_SETTING_COUNT; id++) {
        if (nd_settings[id].list_max &&
            cfg_setnstr(cfg, nd_settings[id].name, "", 0) != CFG_SUCCESS) {
            cfg_free(cfg);
            return NULL;
        }
    }
    return cfg;
}

int nd_config_file_parse(char *text, size_t len, const char *file, struct nd_config *config)
{
    file = nd_strings_add(&config->settings->files, &config->settings->file_count, file);
    int ret = file ? nd_config_tidy(text, len, file, config) : -ENOMEM;
    if (ret < 0)
        return ret;

    struct parser state = { .file = file, .top = new_grammar(), .config = config };
    if (!state.top)
        return -ENOMEM;

    parser = &state;
    errno = 0;
    /* libconfuse gives no message for a failed allocation, nor for "" as a setting's name. */
    if (cfg_parse_buf(state.top, text) != CFG_SUCCESS && state.result == 0) {
        struct nd_place at = { file, state.top->line, NULL };
        state.result = errno == ENOMEM ? -ENOMEM : nd_config_fail(config, at, "expected a setting");
    }
    cfg_free(state.top);
    parser = NULL;

    nd_scope_deinit(&state.section.scope);
    return state.result;
}
