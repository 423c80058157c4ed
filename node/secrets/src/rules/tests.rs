//! What the rules find, and what they leave alone.

use crate::{
    Scanner,
    tests::{found, key_block, phrase, random},
};

fn shaped_secrets() -> Vec<String> {
    let prefixed = |prefix: &str, length| format!("{prefix}{}", random(length));
    vec![
        prefixed("sk-", 48),
        format!("{}-{}_{}", prefixed("sk-ant-api03-", 9), random(12), random(40)),
        format!("{}_{}-", prefixed("sk-proj-", 20), random(21)),
        format!("sk-{}", "a".repeat(24)),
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
        ("password=", "swordfish", ""), ("DB_PASS=", "x1", "\n"), ("PASSWORD=", "mysecret", ""),
        ("  password: ", "swordfish", "\n"), ("POSTGRES_PASSWORD: ", "postgres", "\n"),
        ("{\"password\": \"", "a\\\"b", "\"}"), ("userPassword = \"", "pässe", "\";"),
        ("**Password:** ", "Tr0ub4dor", " ok"), ("the password is ", "hunter2", ", thanks"),
        ("mysql --password ", "hunter2", " db"), ("密码是", "abc12345", "，谢谢"),
        ("API_TOKEN=", "abcdef", ""), ("client_secret: ", "a1b2c3d4e5", ""), ("apiKey: '", &long, "',"),
        ("aws_secret_access_key = ", &long, "\n"), ("SECRET_KEY_BASE=", &hex, ""), ("MAPS_KEY=", &long, ""),
        ("private key: ", &format!("0x{hex}"), ""), ("my secret is ", &hex, "."),
        ("-H 'Authorization: Bearer ", &long, "'"), ("Authorization: Basic ", &long, ""),
        ("postgres://app:", "pw", "@db/x"), ("redis://:", "p@ss", "@db:6379"),
        ("https://me:", "a/b+c", "@example.com/"), ("amqp://user:", "p%40ss", "@host"),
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
