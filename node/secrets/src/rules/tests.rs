//! What the rules find, and what they leave alone.

use data_encoding::{BASE64, BASE64URL_NOPAD};
use toml::{Table, Value};

use crate::{
    REDACTED, Scanner,
    tests::{found, key_block, phrase, random},
};

const RULE_FILES: [&str; 6] = [
    include_str!("tokens/cloud.toml"),
    include_str!("tokens/code.toml"),
    include_str!("tokens/models.toml"),
    include_str!("tokens/services.toml"),
    include_str!("forms/labelled.toml"),
    include_str!("forms/marked.toml"),
];

fn rules(kind: &str) -> Vec<Value> {
    let tables = RULE_FILES.iter().filter_map(|file| file.parse::<Table>().unwrap().remove(kind));
    tables.flat_map(|rules| rules.as_array().unwrap().clone()).collect()
}

fn texts<'a>(rule: &'a Value, key: &str) -> Vec<&'a str> {
    let all = rule[key].as_array().map_or(std::slice::from_ref(&rule[key]), |all| all);
    all.iter().map(|text| text.as_str().unwrap()).collect()
}

/// The template with random characters in place of `{a36}` and its like.
fn fill(template: &str, seed: u64) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let template = template.replace("{uuid}", "{h8}-{h4}-{h4}-{h4}-{h12}");
    let slot = regex::Regex::new(r"\{([aluhHdbs])(\d+)\}").unwrap();
    let filled = slot.replace_all(&template, |slot: &regex::Captures| {
        let pick = |_| match &slot[1] {
            "l" => rng.digit(36),
            "u" => rng.digit(36).to_ascii_uppercase(),
            "h" => rng.digit(16),
            "H" => rng.digit(16).to_ascii_uppercase(),
            "d" => rng.digit(10),
            "b" if rng.u8(..32) == 0 => ['-', '_'][rng.usize(..2)],
            "s" if rng.u8(..32) == 0 => ['+', '/'][rng.usize(..2)],
            _ => rng.alphanumeric(),
        };
        (0..slot[2].parse().unwrap()).map(pick).collect::<String>()
    });
    filled.into_owned()
}

const SEEDS: std::ops::Range<u64> = 0..3;

/// What goes wrong with an example, in which «» marks the secrets, or with a look-alike.
fn fault(marked: &str) -> Option<String> {
    let expected = regex::Regex::new("(?s)«.*?»").unwrap().replace_all(marked, REDACTED);
    let clean = Scanner::default().redact(&marked.replace(['«', '»'], ""));
    let is_right = clean == expected && Scanner::default().scan("x", &clean).is_empty();
    (!is_right).then(|| format!("{marked:?} became {clean:?}"))
}

#[track_caller]
fn assert_right<'a>(templates: impl IntoIterator<Item = &'a str>) {
    let of = |template| SEEDS.into_iter().find_map(|seed| fault(&fill(template, seed)));
    let faults: Vec<_> = templates.into_iter().filter_map(of).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_token_rule_refuses_its_example_and_passes_its_lookalike() {
    let (rules, mut faults) = (rules("token"), Vec::new());
    for (rule, token) in rules.iter().zip(&super::tokens::TOKENS) {
        for seed in SEEDS {
            let example = fill(texts(rule, "example")[0], seed);
            let mut hits = Vec::new();
            for mark in token.marks {
                for (at, _) in example.match_indices(mark) {
                    token.find(example.as_bytes(), at..at + mark.len(), &mut hits);
                }
            }
            let clean = Scanner::default().redact(&example);
            if hits.is_empty() || clean == example || fault(&clean).is_some() {
                faults.push(format!("{example} became {clean}"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert_right(rules.iter().flat_map(|rule| texts(rule, "lookalike")));
}

#[test]
fn every_form_redacts_just_the_secret_of_its_example_and_passes_its_lookalike() {
    let rules = rules("form");
    assert_right(
        rules.iter().flat_map(|it| [texts(it, "example"), texts(it, "lookalike")].concat()),
    );
}

#[test]
fn nothing_leaves_of_any_rules_example_that_is_written_a_character_at_a_time() {
    let (rules, mut leaks) = ([rules("token"), rules("form")].concat(), Vec::new());
    let others = [
        "| User | Password |\n|---|---|\n| ann | hunter2 |",
        "log in\nOld#Oak71 it is",
        "const password =\n  'plum otter ledger 38';",
    ];
    for example in rules.iter().flat_map(|rule| texts(rule, "example")).chain(others) {
        let text = format!("So:\n{}\nBye.", fill(example, 0).replace(['«', '»'], ""));
        leaks.extend((crate::flow::tests::leaked(&Scanner::default(), &text) > 0).then_some(text));
    }
    assert!(leaks.is_empty(), "{leaks:#?}");
}

#[test]
fn every_pattern_compiles_and_every_mark_can_be_searched_for() {
    for rule in rules("form") {
        for pattern in ["before", "after"].iter().filter_map(|key| rule.get(key)?.as_str()) {
            regex::bytes::RegexBuilder::new(pattern).unicode(false).build().unwrap();
        }
    }
    let tokens = super::tokens::TOKENS.iter().flat_map(|token| token.marks);
    let forms = super::forms::MARKED.iter().flat_map(|form| form.marks);
    for mark in tokens.chain(forms).chain(&super::tokens::PROVIDERS) {
        assert!(mark.len() >= 3, "{mark}");
    }
}

#[test]
fn secrets_are_found_in_urls_in_columns_and_near_telling_words() {
    assert_right([
        "https://«{a40}»@git.test/a.git",
        "https://«{h40}»:x-oauth-basic@git.test/a.git",
        "git clone https://x-access-token:«{a40}»@git.test/a/b",
        "mysql://{l24}:«{a16}»@db.shop.io/shop",
        "postgres://user:password@localhost/db",
        "postgres://ann:«Xk93jdQ7_pass»@db.shop.io/shop",
        "«keep legal-winner-thank-year-wave-sausage-worth-useful-orbit-canyon-ladder-yellow»",
        "cat -vet auth.go\n 525^I^Iif ok {$",
        "conn.bind(dn, \"«Old#Oak71»\")",
        "known_hosts key \"AAAAC3NzaC1lZDI1NTE5AAAAI{s43}\"",
        "let key = from_hex(\"000102030405060708090A0B0C0D0E0F\");",
        "'border-top-left', 'border-top-right', 'grid-area', 'column-gap', 'flex-flow', 'text-box-trim', 'place-self'",
        "| User | Password |\n|---|---|\n| ann | «hunter2» |\n| bob | `«{a12}7»` |\n",
        "user,password,role\nann,«hunter2»,admin\n",
        "user,password,\rann,«hunter2»,\r",
        "db:\r  password: «swordfish»  \r  user: ann\r",
        "| Field | Password |\n|---|---|\n| type | string |\n",
        "algoliasearch('SHOP', '«{h32}»')",
        "mysqli_connect($host, $name, '«Old#Oak71»')",
        "Das Passwort für den Server lautet «OldOakTree71».",
        "password=«{a20}7{s120}» and 'Old#Oak71'",
        "jwt.sign(claims, '«{a32}»')",
        "github commit {h40}, login request req_{a24}, user hash {a32}",
        "const BaseClient_js_1 = login(user, NormalPriority$1);",
    ]);
}

#[test]
fn a_secret_is_found_under_base64_colours_and_invisible_characters() {
    let wrap = |text: &str| {
        text.as_bytes().chunks(64).map(String::from_utf8_lossy).collect::<Vec<_>>().join("\n  ")
    };
    let file =
        format!("# ???>>> settings of the shop, for the staging host\nPASSWORD={}\n", random(13));
    let (standard, safe) =
        (BASE64.encode(file.as_bytes()), BASE64URL_NOPAD.encode(file.as_bytes()));
    assert_right([
        &*format!("data: «{standard}»\n"),
        &format!("GET /state/«{safe}»?a=1"),
        &format!("data: |\n  «{}»\nnext: 1", wrap(&standard)),
        &BASE64.encode(b"PASSWORD=changeme, and nothing else"),
        "see \x1b[1m\x1b[K«ghp_\x1b[m\x1b[K{a36}»\x1b[0m.",
        "see «ghp_{a9}\u{200b}{a9}\u{ad}{a18}».",
    ]);
}

#[test]
fn a_key_is_found_whole_behind_any_prefix_but_its_title_alone_passes() {
    let block = key_block();
    let title = block.lines().next().unwrap();
    for (start, end) in
        [("> ", ""), ("+", ""), ("# ", ""), ("  12\t", ""), ("id.pem-7-", ""), ("\"", "\\n\" +")]
    {
        let joint = format!("{end}\n{start}");
        found(&Scanner::default(), start, &block.replace('\n', &joint), end);
        let cut = [title, &random(64), &random(64)].join(&joint);
        found(&Scanner::default(), start, &cut, &format!("{end}\nand so on"));
    }
    assert_right([
        &*format!(
            "if pem.starts_with(\"{title}\") {{\n    parseOpenSshPrivateKeyFromArmouredText(pem)\n}}"
        ),
        &format!("{title}\n...\n{}", block.lines().last().unwrap()),
    ]);
}

fn shaped_secrets() -> Vec<String> {
    let prefixed = |prefix: &str, length| format!("{prefix}{}", random(length));
    vec![
        prefixed("sk-", 48),
        format!("{}-{}_{}", prefixed("sk-ant-api03-", 9), random(12), random(40)),
        format!("{}_{}-", prefixed("sk-proj-", 20), random(21)),
        prefixed("AKIA", 16).to_uppercase(),
        prefixed("ghp_", 36),
        format!("{}_{}", prefixed("github_pat_", 22), random(59)),
        prefixed(&format!("xox{}-1234567890-", 'b'), 24),
        prefixed("glpat-", 20),
        prefixed("AIza", 35),
        prefixed("sk_live_", 24),
        prefixed("npm_", 36),
        prefixed("hf_", 34),
        format!("{}.{}", prefixed("SG.", 22), random(43)),
        prefixed("hooks.slack.com/services/T01/B02/", 24),
        prefixed("hnode-invite-", 90).to_lowercase(),
        prefixed("hnode-join-", 90).to_uppercase(),
        prefixed("coh2.", 110),
        ["K7QM2", "XW9RT", "4HNPZ"].join("-"),
        [prefixed("eyJ", 20), prefixed("eyJ", 40), random(43)].join("."),
        key_block(),
        phrase(),
        phrase().replace(' ', ",\n"),
        phrase().to_uppercase(),
        format!("{}about", "abandon ".repeat(11)),
    ]
}

#[test]
fn secrets_are_found_by_shape_wherever_they_stand() {
    #[rustfmt::skip]
    let settings = [
        ("", ""), ("it is ", ". Then"), ("(", ")"), ("X=", "\n"), ("用这个", "。"), ("`", "`"),
        (r"so\n", r"\nto"), (r"so\\n", r"\\n"), ("q=a%20", "&b"), ("\x1b[1;32m", "\x1b[0m"),
    ];
    for secret in shaped_secrets() {
        for (before, after) in settings {
            found(&Scanner::default(), before, &secret, after);
        }
    }
}

#[test]
fn secrets_are_found_by_label() {
    let (hex, long) = (hex::encode(random(32)), random(40));
    #[rustfmt::skip]
    let cases = [
        ("PASSWORD=", "abc", ""), ("export DB_PASSWORD='", "two words", "' && run"),
        ("PGPASSWORD=", "p&ss;w(rd!", " psql"), ("set PASSWORD=", "hunter2", "."),
        ("password=", "swordfish", ""), ("DB_PASS=", "x1", "\n"), ("PASSWORD=", "ab'cdREST", ""),
        ("  password: ", "swordfish", "\n"),
        ("{\"password\": \"", "a\\\"b", "\"}"), ("userPassword = \"", "pässe", "\";"),
        ("**Password:** ", "Tr0ub4dor", " ok"), ("the password is ", "hunter2", ", thanks"),
        ("mysql --password ", "hunter2", " db"), ("密码是", "abc12345", "，谢谢"),
        ("API_TOKEN=", "abcdef", ""), ("client_secret: ", "a1b2c3d4e5", ""), ("apiKey: '", &long, "',"),
        ("aws_secret_access_key = ", &long, "\n"), ("SECRET_KEY_BASE=", &hex, ""), ("MAPS_KEY=", &long, ""),
        ("private key: ", &format!("0x{hex}"), ""), ("my secret is ", &hex, "."),
        ("-H 'Authorization: Bearer ", &long, "'"), ("Authorization: Basic ", &long, ""),
        ("postgres://app:", "zebra", "@db/x"), ("redis://:", "z@bra", "@db:6379"),
        ("https://me:", "a/b+c", "@example.com/"), ("amqp://user:", "z%40bra", "@host"),
        ("curl -s -u admin:", "hunter2", " https://example.com"), ("mysqldump -uroot -p", "hunter2", " db"),
        ("sshpass -p '", "two words", "' ssh host"), ("docker login -u me -p ", "hunter2", ""),
    ];
    for (before, secret, after) in cases {
        found(&Scanner::default(), before, secret, after);
    }
}

#[test]
fn a_numbered_phrase_and_a_cut_off_key_are_found() {
    let numbered: Vec<_> = phrase().split(' ').zip(1..).map(|(w, n)| format!("{n}. {w}")).collect();
    found(&Scanner::default(), "1. ", &numbered.join("\n")[3..], "\n");
    let block = key_block();
    found(&Scanner::default(), "", block.rsplit_once('\n').unwrap().0, "\nand so on");
}

#[test]
fn technical_text_is_untouched() {
    let hex = hex::encode(random(32));
    let ordinary = format!(
        r#"the task-management-dashboard-v2 and risk-assessment-framework-2024, sk-learn-compatible-estimators
        mysql -u root -p shop; curl -u me:$PASS x; curl x | sort -u a:b; docker run --name mysql -p3306:3306
        max_tokens=4096 max_tokens: 100000000 MAX_TOKENS=200000 tokenizer=cl100k_base token_count = 12345678
        PASSWORD=$VAR PASSWORD="${{DB_PASSWORD}}" TOKEN=$(gh auth token) PASSWORD=%PW% PASSWORD= next
        PASSWORD=<yours> PASSWORD=*** PASSWORD=… API_KEY=your_key_here PASSWORD_FILE=/run/secrets/db
        {{"cmd": "PASSWORD=\"$VAR\"\nrun"}} TOKEN: ${{{{ secrets.TOKEN }}}} PWD=/srv/app SORT_KEY=created_at
        commit {} and {hex}, sha256:{hex}, 0x{hex}@relay.example:7000, public key: 0x{hex}, key 0x{hex}
        version 1.2.3.4 and logo@2x.png, http://localhost:3000/@vite/client, ssh://git@host:22/x
        postgres://app:${{PW}}@db https://[::1]:80/@a npm_config_fetch_retry_maxtimeout hf_hub_download
        fn login(password: &str, token: Option<String>) connect(password=password, api_key=api_key)
        password = os.environ["PW"]; let token = base64::encode(raw); if password == "" {{}}
        password: string
        self.password = args.password
        "password": "Enter your password", the password is hashed with argon2id, password sha256sum
        Reset the password: click the link. The token expires tomorrow. 修改密码：先登录
        MERGE-AFTER-CHECK 23456-23456-23456 -----BEGIN PUBLIC KEY----- hnode-invite-… eyJhbGciOi
        {}"#,
        &hex[..40],
        "word ".repeat(40),
    );
    for line in ordinary.lines() {
        assert_eq!(Scanner::default().redact(line), line);
    }
}
