#include "wire/text.h"

#include <errno.h>
#include <ldns/ldns.h>
#include <strings.h>

#include "util/macro.h"
#include "wire/name.h"
#include "wire/reader.h"

/* For each field of a record, ldns allocates room for all the record's data, so its memory use
 * grows with the square of the length. Data longer than this is written in the generic form instead
 * (RFC 3597 section 5). */
#define MAX_TYPED_DATA 2048

/* ldns writes the parameters of SVCB and HTTPS records without reserving room for them, so room is
 * reserved here. At worst, two bytes become ",no-default-alpn". */
#define MAX_TEXT_PER_BYTE 8

/* Copies the string, and frees it. */
static struct nd_mnemonic mnemonic(char *string)
{
    struct nd_mnemonic text;
    snprintf(text.s, sizeof(text.s), "%s", string ? string : "?");
    free(string);
    return text;
}

struct nd_mnemonic nd_type_text(uint16_t type)
{
    return mnemonic(ldns_rr_type2str(type));
}

struct nd_mnemonic nd_class_text(uint16_t class)
{
    return mnemonic(ldns_rr_class2str(class));
}

struct nd_mnemonic nd_rcode_text(unsigned rcode)
{
    struct nd_mnemonic text;
    const ldns_lookup_table *known = ldns_lookup_by_id(ldns_rcodes, rcode);
    if (known || rcode == ND_BADVERS)
        snprintf(text.s, sizeof(text.s), "%s", known ? known->name : "BADVERS");
    else
        snprintf(text.s, sizeof(text.s), "RCODE%u", rcode);
    return text;
}

int nd_rcode_parse(const char *text)
{
    for (int rcode = 0; rcode <= ND_BADVERS; rcode++)
        if (strcasecmp(text, nd_rcode_text(rcode).s) == 0)
            return rcode;

    /* ldns spells this rcode NOTIMPL, but dig spells it NOTIMP, so both are accepted. */
    return strcasecmp(text, "NOTIMP") == 0 ? ND_NOTIMP : -EINVAL;
}

static bool is_printable(const uint8_t *text, size_t len)
{
    for (size_t i = 0; i < len; i++)
        if (text[i] < ' ' || text[i] > '~')
            return false;
    return true;
}

/* Returns false, with nothing added, if ldns cannot show all of the data as safe text. */
static bool add_typed_data(ldns_buffer *out, const struct nd_record *record, size_t record_at)
{
    const struct nd_reader *data = &record->data;
    size_t start = ldns_buffer_position(out);
    ldns_rr *rr = NULL;

    bool ok = nd_read_left(data) > 0 && nd_read_left(data) <= MAX_TYPED_DATA &&
              ldns_wire2rr(&rr, data->msg, data->end, &record_at, LDNS_SECTION_ANSWER) ==
                  LDNS_STATUS_OK &&
              record_at == data->end;
    for (size_t i = 0; ok && i < ldns_rr_rd_count(rr); i++) {
        const ldns_rdf *field = ldns_rr_rdf(rr, i);
        ldns_buffer_printf(out, " ");
        if (!ldns_buffer_reserve(out, MAX_TEXT_PER_BYTE * ldns_rdf_size(field)))
            ok = false;
        else if (ldns_rdf_get_type(field) == LDNS_RDF_TYPE_DNAME)
            ldns_buffer_printf(out, "%s", nd_name_text(ldns_rdf_data(field)).s);
        else
            ok = ldns_rdf2buffer_str(out, field) == LDNS_STATUS_OK;
    }
    ldns_rr_free(rr);

    ok = ok && is_printable(ldns_buffer_at(out, start), ldns_buffer_position(out) - start);
    if (!ok)
        ldns_buffer_set_position(out, start);
    return ok;
}

static void add_generic_data(ldns_buffer *out, struct nd_reader *data)
{
    size_t len = nd_read_left(data);
    ldns_buffer_printf(out, len ? " \\# %zu " : " \\# %zu", len);
    if (!ldns_buffer_reserve(out, 2 * len))
        return;
    while (nd_read_left(data)) {
        uint8_t byte = nd_read8(data);
        ldns_buffer_write_char(out, ldns_int_to_hexdigit(byte >> 4));
        ldns_buffer_write_char(out, ldns_int_to_hexdigit(byte & 15));
    }
}

/* If ttl_s is NULL, each line has only the record's type and data. */
static int write_records(const struct nd_answer *answer, size_t count, const uint32_t *ttl_s,
                         size_t max_bytes, void (*line)(void *ctx, const char *text), void *ctx)
{
    struct nd_reader reader = nd_answer_reader(answer);
    ldns_buffer *out = ldns_buffer_new(256);
    bool ok = out;

    for (size_t written = 0; ok && count > 0 && written < max_bytes; count--) {
        struct nd_record record;
        size_t record_at = reader.at;
        nd_read_record(&reader, &record);

        ldns_buffer_clear(out);
        if (ttl_s)
            ldns_buffer_printf(out, "%s %u %s ", nd_name_text(record.owner).s, *ttl_s,
                               nd_class_text(record.class).s);
        ldns_buffer_printf(out, "%s", nd_type_text(record.type).s);
        if (!add_typed_data(out, &record, record_at))
            add_generic_data(out, &record.data);
        written += ldns_buffer_position(out);

        /* ldns ends some kinds of field with a zero byte, but not all. */
        if (ldns_buffer_status_ok(out) && ldns_buffer_reserve(out, 1))
            ldns_buffer_write_char(out, '\0');
        ok = ldns_buffer_status_ok(out);
        if (ok)
            line(ctx, (const char *)ldns_buffer_begin(out));
    }

    ldns_buffer_free(out);
    if (!ok)
        return -ENOMEM;
    return count > 0 ? -E2BIG : 0;
}

int nd_answer_text(const struct nd_answer *answer, uint32_t ttl_s,
                   void (*line)(void *ctx, const char *text), void *ctx)
{
    size_t count = 0;
    for (size_t section = 0; section < ND_SECTIONS; section++)
        count += answer->counts[section];
    return write_records(answer, count, &ttl_s, ND_ANSWER_TEXT_BYTES, line, ctx);
}

int nd_answer_brief(const struct nd_answer *answer, size_t max_bytes,
                    void (*line)(void *ctx, const char *text), void *ctx)
{
    return write_records(answer, answer->counts[ND_SECTION_ANSWER], NULL, max_bytes, line, ctx);
}
