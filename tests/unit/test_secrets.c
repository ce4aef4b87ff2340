#include <string.h>

#include "ntrace/base/secrets.h"
#include "unit.h"

/* In a case, what is between < and > must be masked, and nothing else. */
static void check(const nt_secrets *secrets, const char *const *cases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        nt_buf text = {0}, expected = {0};
        bool is_secret = false;
        char *once, *twice;

        for (const char *at = cases[i]; *at; at++) {
            if (*at == '<' || *at == '>') {
                is_secret = *at == '<';
                continue;
            }
            nt_buf_putc(&text, *at);
            if (!is_secret || (*at & 0xC0) != 0x80)
                nt_buf_putc(&expected, *(is_secret ? "*" : at));
        }
        once = nt_masked(secrets, text.data);
        twice = nt_masked(secrets, once);
        assert_string_equal(once, expected.data);
        assert_string_equal(twice, once);
        free(once);
        free(twice);
        nt_buf_free(&text);
        nt_buf_free(&expected);
    }
}

static void a_name_gives_a_secret_away(void **state)
{
    static const char *const cases[] = {
        "push a.nupkg --api-key <oy2abc> --source x",
        "app --API_KEY  <a;b=c> --Password=<p,w=d;> -token <-x1> rest",
        "app --Jwt:Key <abc> --Db:Password=<x> /password:<x> --client-secret:<x>",
        "build -p:Password=<x> /p:Token=<y> -p:A=1;NuGetApiKey=<z;z>;B=2 -c Release",
        "test -e KEY=<x> -e FOO=<y> --environment \"BAR=<a b>\" --environment DB_PASSWORD=<z> -v",
        "app \"-p:Password=<a b>\" --password \"<a b>\" --secret '<it's>' --token=\"<a b>\" x",
        "Server=db;User Id=sa;Password=<a b>;Pooling=true",
        "app Password=<x>;Host=db PWD=<y>; Uid=a;Pwd=</z> --verbose",
        "Host=db;Password='<a;b''c>';Port=1",
        "Endpoint=sb://x/;SharedAccessKeyName=root;SharedAccessKey=<ab+/c=>;AccountKey=<d==>",
        "git clone https://me:<p@ss:w>@host/a@b redis://:<x>@cache:6379",
        "https://<ghp_0123456789abcdef>@host/x?a=1&access_token=<x>&sig=<y%3D>&b=2",
        "curl -H \"Authorization: Bearer <a.b.c>\" -H \"X-Api-Key: <x>\" -u <me:x> host",
        "git -c http.extraheader=AUTHORIZATION: basic <eDp5> fetch",
        "refused bearer <0123456789abcdefg> today",
        "sh -c \"GITHUB_TOKEN=<x> PGPASSWORD=<y> dotnet test\"",
        "dotnet nuget push a -k <x> -s y",
        "/usr/bin/docker login -u me -p <x>",
        "App.Tests.Logs(user: \"me\", password: \"<a \\\"b\\\", c>\", token: \"<x>\", n: 1)",
        "App.Tests.Logs(apiKey: \"<abc>\"..., password: <1234>)",
        "App.Tests.Logs(user: User { Name = me, Password = <x>, Age = 3 })",
        "App.Tests.Reads(json: \"{\\\"password\\\":\\\"<x>\\\",\\\"a\\\":1}\")",
        "App.Tests.Opens(text: \"Host=a;Password=<x>\", n: 1)",
        "{\"clientSecret\": \"<x>\", \"id\": \"y\"}",
        "Auth:Password=<x> Auth__Token2=<y>",
        "app --password <p\xC3\xA4\xE2\x82\xAC> \xC3\xA9",
        "app --password \"<cut off>",
    };

    (void)state;
    check(&(nt_secrets){0}, cases, NT_COUNT(cases));
}

static void innocent_text_stays(void **state)
{
    static const char *const cases[] = {
        "app --keyfile a.snk --key-file b --password-file c --password-stdin --token-url d",
        "app --no-auth app.dll --use-token --verbose --password",
        "System.Runtime, Version=8.0.0.0, Culture=neutral, PublicKeyToken=b03f5f7f11d50a3a",
        "Tests.Runs(cancellationToken: CancellationToken { IsCancellationRequested = False })",
        "Tests.Finds(key: \"a\", monkey: \"b\", bypass: True, path: \"c\", partitionKey: \"d\")",
        "test --filter FullyQualifiedName~Password&Category=Token --logger trx;LogFileName=a",
        "dotnet /srv/secret/Token.dll /srv/password x -v /run/secret:/data C:\\key\\Password.dll",
        "env PWD=/home/me OLDPWD=/home MAX_TOKENS=5 TOKEN_FILE=/run/t ls",
        "http://host:8080/a@b ssh://git@host:22/x me@host",
        "Unexpected token: } An item with the same key has already been added. Key: 17",
        "the Bearer token is missing; Token::Parse if password == null",
        "dotnet build -p A=1 -k x; sed -e s/a=b/c/ -e p",
        "Tests.Logs(password: \"***12\", token: \"\")",
    };

    (void)state;
    check(&(nt_secrets){0}, cases, NT_COUNT(cases));
}

static void known_values_are_masked_wherever_they_are(void **state)
{
    static const char *const variables[] = {
        "GITHUB_TOKEN=ghs_0123456789abcdefghij",
        "db_password=two words;a=b\r\n",
        "MYSQL_PWD=postgres",
        "DATABASE_URL=pg://me:in-a-url@db/shop",
        "ConnectionStrings__Shop=Host=database;Password=in-a-list",
        "PWD=/home/me/shop",
        "OLDPWD=/home/me",
        "SSH_AUTH_SOCK=/tmp/agent",
        "NUGET_API_KEY_PROD=oy2abcdef",
        "SECRET_STRIPE=sk_live_4eC39",
        "TOKEN_FILE=/run/7/token",
        "TOKEN_URL=https://id/v2",
        "TOKEN_LIFETIME=3600000",
        "SECRET_NAME=Shop.Tests",
        "BUILD_ID=abc1234",
        "USE_TOKEN=true",
        "HAS_SECRET=1",
        "POSTGRES_PASSWORD=password",
        "EMPTY_TOKEN=",
        "TOKEN",
    };
    static const char *const cases[] = {
        "app x<ghs_0123456789abcdefghij>y <two words;a=b> <in-a-url> <in-a-list>",
        "Tests.Logs(a: \"<ghs_0123456789abcd>\"..., b: \"ghs_0123456789abcd\")",
        "Tests.Logs(a: \"<ghs_0123456789abcd>\"\xC2\xB7\xC2\xB7\xC2\xB7)",
        "/usr/lib/postgres/bin/postgres postgres.dll -p<postgres>",
        "push <oy2abcdef> <sk_live_4eC39> /run/7/token https://id/v2 3600000 Shop.Tests abc1234",
        "/home/me/shop /tmp/agent true 1 database --password-file a Development",
        "app --password <open sesame now> -e MODE=<Development> failed for <open sesame now>",
    };
    nt_secrets first = {0}, secrets = {0};
    nt_strings arguments = {0};

    (void)state;
    for (size_t i = 0; i < NT_COUNT(variables); i++)
        nt_secrets_add_variable(&first, variables[i]);
    nt_strings_split(&arguments, "app|--password|open sesame now|-e|MODE=Development", '|');
    nt_secrets_add_command(&secrets, &arguments);
    nt_secrets_add_all(&secrets, &first);
    check(&secrets, cases, NT_COUNT(cases));
    nt_strings_free(&arguments);
    nt_secrets_free(&first);
    nt_secrets_free(&secrets);
}

static void text_is_found_at_any_offset_of_unknown_bytes(void **state)
{
    (void)state;
    for (size_t offset = 0; offset < 2; offset++) {
        nt_buf bytes = {0}, expected = {0};

        nt_buf_add(&bytes, "\1", offset);
        nt_buf_add(&expected, "\1", offset);
        nt_buf_add_as_utf16(&bytes, "a --token xy");
        nt_buf_add_as_utf16(&expected, "a --token **");
        nt_buf_add_as_utf16(&bytes, "next");
        nt_buf_add_as_utf16(&expected, "next");
        nt_mask_bytes(&(nt_secrets){0}, bytes.data, bytes.length);
        assert_memory_equal(bytes.data, expected.data, expected.length);
        nt_buf_free(&bytes);
        nt_buf_free(&expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_gives_a_secret_away),
        cmocka_unit_test(innocent_text_stays),
        cmocka_unit_test(known_values_are_masked_wherever_they_are),
        cmocka_unit_test(text_is_found_at_any_offset_of_unknown_bytes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
