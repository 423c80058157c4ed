"""Made-up secrets in their ordinary surroundings, for measuring a secret scanner's recall.

The samples were written by a model with no sight of any scanner's rules. Every value is drawn
from a seeded generator, and the formats are the model's recollection of each provider's.
"""

import base64
import random
import re
import string
import uuid
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import quote


@dataclass(frozen=True)
class Sample:
    """One secret, exactly as it stands in `text`. `kind` is "token" or "labelled"."""

    kind: str
    name: str
    file: str
    text: str
    secret: str


# Template notation:
#   {hex:32}     32 characters from an alphabet in _ALPHABETS
#   {bytes:32}   32 random bytes in base64; {urlbytes:32} is URL-safe and unpadded
#   {human}      a template picked from _SHAPES
#   {word}       a word; {Word} is capitalised, {Leet} also has digits for some letters
#   {uuid}       a version 4 UUID
#   <b64 TEXT>   TEXT passed through a function in _WRAPPERS, innermost first
_BASE62 = string.digits + string.ascii_uppercase + string.ascii_lowercase
_BECH32 = "qpzry9x8gf2tvdw0s3jn54khce6mua7l"
_ALPHABETS = {
    "alnum": _BASE62,
    "alpha": string.ascii_letters,
    "az": string.ascii_lowercase,
    "lower": string.ascii_lowercase + string.digits,
    "upper": string.ascii_uppercase + string.digits,
    "digit": string.digits,
    "nonzero": "123456789",
    "hex": "0123456789abcdef",
    "HEX": "0123456789ABCDEF",
    "b32": string.ascii_uppercase + "234567",
    "b58": "".join(c for c in _BASE62 if c not in "0OIl"),
    "b64": _BASE62 + "+/",
    "url": _BASE62 + "-_",
    "bech32": _BECH32,
    "punct": "!@#$%*?",
    "mixed": _BASE62 + "!@#%^*-_+=?",
    "django": string.ascii_lowercase + string.digits + "!@#$%^&*(-_=+)",
}
_SHAPES = {
    "human": (
        "{Word}{Word}{digit:2}{punct:1}",
        "{Word}@20{digit:2}",
        "{Leet}{punct:1}{digit:3}",
        "{Word}{punct:1}{Leet}{digit:1}",
        "{word}{word}{digit:2}",
        "{Word}_{word}19{digit:2}!",
    ),
    # Safe without quotes in a shell command or a URL.
    "plain": (
        "{Word}{Word}{digit:2}",
        "{word}{digit:4}",
        "{Leet}_{word}{digit:1}",
        "{Word}-{Word}-{digit:3}",
        "{Leet}20{digit:2}",
    ),
    "random": ("{alnum:12}", "{alnum:16}", "{alnum:20}", "{alnum:24}", "{alnum:32}"),
    "strong": ("{alnum:1}{mixed:13}", "{alnum:1}{mixed:17}", "{alnum:1}{mixed:23}"),
    "dashed": ("{word}-{word}-{word}-{word}", "{Word}-{Word}{digit:1}-{Word}-{Word}"),
    "phrase": ("{word} {word} {word} {word}", "{Word} {word} {word} {word} {digit:2}"),
}
_WORDS = [
    "acorn",
    "anchor",
    "autumn",
    "badger",
    "bamboo",
    "biscuit",
    "blizzard",
    "bramble",
    "cactus",
    "canyon",
    "cobalt",
    "comet",
    "copper",
    "dolphin",
    "dragon",
    "ember",
    "falcon",
    "fennel",
    "galaxy",
    "garnet",
    "glacier",
    "granite",
    "harbor",
    "hazel",
    "iguana",
    "jasmine",
    "juniper",
    "kestrel",
    "lantern",
    "lemon",
    "lisbon",
    "mango",
    "maple",
    "meadow",
    "monsoon",
    "nebula",
    "nutmeg",
    "orchid",
    "otter",
    "paprika",
    "pebble",
    "penguin",
    "pepper",
    "phoenix",
    "quartz",
    "raven",
    "rocket",
    "saffron",
    "salmon",
    "sparrow",
    "summer",
    "thistle",
    "thunder",
    "tiger",
    "toronto",
    "tulip",
    "velvet",
    "walnut",
    "willow",
    "winter",
]


def _b64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def _b64url(text: str) -> str:
    return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")


def _with_crc62(text: str) -> str:
    """Append the CRC-32 as six base62 digits, as GitHub and npm do."""
    crc = zlib.crc32(text.encode())
    return text + "".join(_BASE62[crc // 62**i % 62] for i in range(5, -1, -1))


def _with_crc_hex(text: str) -> str:
    """Append the little-endian CRC-32 in hex, as Grafana does."""
    return f"{text}_{zlib.crc32(text.encode()).to_bytes(4, 'little').hex()}"


def _age_key(data: str) -> str:
    """Make an age identity from 52 Bech32 characters."""
    prefix = "age-secret-key-"
    values = [ord(c) >> 5 for c in prefix] + [0] + [ord(c) & 31 for c in prefix]
    check = 1
    for value in values + [_BECH32.index(c) for c in data] + [0] * 6:
        top, check = check >> 25, (check & 0x1FFFFFF) << 5 ^ value
        for i, term in enumerate((0x3B6A57B2, 0x26508E6D, 0x1EA119FA, 0x3D4233DD, 0x2A1462B3)):
            if top >> i & 1:
                check ^= term
    tail = "".join(_BECH32[(check ^ 1) >> 5 * i & 31] for i in range(5, -1, -1))
    return f"{prefix}1{data}{tail}".upper()


_WRAPPERS: dict[str, Callable[[str], str]] = {
    "b64": _b64,
    "b64url": _b64url,
    "percent": lambda text: quote(text, safe=""),
    "crc62": _with_crc62,
    "crchex": _with_crc_hex,
    "age": _age_key,
}
_FIELD = re.compile(r"\{(\w+)(?::(\d+))?\}")
_WRAPPED = re.compile(r"<(\w+) ([^<>]*)>")


def _expand(template: str, rng: random.Random) -> str:
    def field(match: re.Match[str]) -> str:
        name, size = match[1], int(match[2] or 0)
        if name in _ALPHABETS:
            return "".join(rng.choices(_ALPHABETS[name], k=size))
        if name in _SHAPES:
            return _expand(rng.choice(_SHAPES[name]), rng)
        if name == "bytes":
            return base64.b64encode(rng.randbytes(size)).decode()
        if name == "urlbytes":
            return base64.urlsafe_b64encode(rng.randbytes(size)).decode().rstrip("=")
        if name == "uuid":
            return str(uuid.UUID(bytes=rng.randbytes(16), version=4))
        word = rng.choice(_WORDS)
        leet = word.capitalize().translate(str.maketrans("aeio", "4310"))
        return {"word": word, "Word": word.capitalize(), "Leet": leet}[name]

    value = _FIELD.sub(field, template)
    while _WRAPPED.search(value):
        value = _WRAPPED.sub(lambda match: _WRAPPERS[match[1]](match[2]), value)
    return value


# A row is (name, file, template of the secret, text with _SLOT where the secret goes).
_Row = tuple[str, str, str, str]
_SLOT = "@S@"

_TOKENS: tuple[_Row, ...] = (
    # Cloud and hosting
    (
        "aws-secret-key",
        "credentials",
        "{b64:40}",
        "[default]\nregion = eu-west-1\naws_secret_access_key = @S@",
    ),
    (
        "aws-session-token",
        "terminal.txt",
        "IQoJb3JpZ2luX2VjE{b64:342}=",
        '$ export AWS_SESSION_TOKEN="@S@"',
    ),
    (
        "aws-bedrock",
        ".env",
        "ABSK<b64 BedrockAPIKey-{lower:4}-at-{digit:12}:{bytes:44}>",
        "AWS_BEARER_TOKEN_BEDROCK=@S@",
    ),
    (
        "google-api-key",
        "geocode.js",
        "AIzaSy{url:33}",
        "fetch(`https://maps.googleapis.com/maps/api/geocode/json?address=${q}&key=@S@`);",
    ),
    (
        "google-client-secret",
        "client.json",
        "GOCSPX-{url:28}",
        '{"web":{"project_id":"ledger-prod","client_secret":"@S@"}}',
    ),
    (
        "google-access-token",
        "terminal.txt",
        "ya29.a0A{url:210}",
        "$ gcloud auth print-access-token\n@S@",
    ),
    (
        "google-refresh-token",
        "token.json",
        "1//0{url:99}",
        '{\n  "type": "authorized_user",\n  "refresh_token": "@S@"\n}',
    ),
    (
        "firebase-server-key",
        "push.php",
        "AAAA{url:7}:APA91b{url:134}",
        "$headers = ['Authorization: key=@S@', 'Content-Type: application/json'];",
    ),
    (
        "azure-storage",
        "local.settings.json",
        "{b64:76}+ASt{b64:5}A==",
        '"AzureWebJobsStorage": "DefaultEndpointsProtocol=https;AccountName=ledgerprod;'
        'AccountKey=@S@;EndpointSuffix=core.windows.net"',
    ),
    (
        "azure-entra-secret",
        "terminal.txt",
        "{alnum:3}8Q~{url:34}",
        "$ az login --service-principal -u $APP_ID -p @S@ --tenant $TENANT",
    ),
    (
        "azure-service-bus",
        "Bus.cs",
        "{b64:33}+ASb{b64:5}A=",
        'var bus = new ServiceBusClient("Endpoint=sb://orders.servicebus.windows.net/;'
        'SharedAccessKeyName=send;SharedAccessKey=@S@");',
    ),
    (
        "azure-sas",
        "notes.md",
        "<percent {bytes:32}>",
        "Dump: "
        "https://ledgerprod.blob.core.windows.net/bak/db.bacpac"
        "?sp=r&se=2031-01-01&sv=2022-11-02&sr=b&sig=@S@",
    ),
    (
        "azure-functions",
        "ping.sh",
        "{url:44}AzFu{url:5}A==",
        'curl "https://ledger-fn.azurewebsites.net/api/sync?code=@S@"',
    ),
    (
        "digitalocean-pat",
        "terminal.txt",
        "dop_v1_{hex:64}",
        "$ doctl auth init -t @S@\nValidating token... OK",
    ),
    (
        "digitalocean-oauth",
        "app.log",
        "doo_v1_{hex:64}",
        "2025-03-11 09:14:02 DEBUG exchange finished, got @S@",
    ),
    (
        "cloudflare-token",
        "purge.sh",
        "{url:40}",
        'curl https://api.cloudflare.com/client/v4/zones \\\n  -H "Authorization: Bearer @S@"',
    ),
    (
        "cloudflare-global",
        "cloudflare.ini",
        "{hex:37}",
        "dns_cloudflare_email = ops@larkfield.io\ndns_cloudflare_api_key = @S@",
    ),
    ("heroku", ".env", "HRKU-AA{url:58}", "HEROKU_APP=ledger-web\nHEROKU_API_KEY=@S@"),
    ("vercel", "deploy.sh", "{alnum:24}", "npx vercel deploy --prod --token @S@"),
    (
        "vercel-blob",
        ".env.local",
        "vercel_blob_rw_{alnum:16}_{alnum:30}",
        'BLOB_READ_WRITE_TOKEN="@S@"',
    ),
    ("netlify", "Makefile", "nfp_{alnum:36}", "deploy:\n\tnetlify deploy --dir=dist --auth @S@"),
    ("fly", "terminal.txt", "fm2_lJPECAAAAAAA{b64:400}", "$ fly tokens create deploy\nFlyV1 @S@"),
    ("render", "chat.txt", "rnd_{alnum:28}", "can you restart the worker on render? use @S@"),
    ("hetzner", "main.tf", "{alnum:64}", 'provider "hcloud" {\n  token = "@S@"\n}'),
    ("linode", ".envrc", "{hex:64}", "export LINODE_TOKEN=@S@"),
    ("alibaba", "application.yml", "{alnum:30}", "aliyun:\n  oss:\n    accessKeySecret: @S@"),
    ("yandex-cloud", "speech.py", "AQVN{url:36}", 'headers = {"Authorization": "Api-Key @S@"}'),
    (
        "tailscale",
        "cloud-init.yml",
        "tskey-auth-k{alnum:10}CNTRL-{alnum:33}",
        "runcmd:\n  - tailscale up --ssh --authkey=@S@",
    ),
    # AI
    (
        "openai-project",
        "agent.py",
        "sk-proj-{url:74}T3BlbkFJ{url:74}",
        'from openai import OpenAI\n\nclient = OpenAI(api_key="@S@")',
    ),
    (
        "openai-legacy",
        "analysis.ipynb",
        "sk-{alnum:20}T3BlbkFJ{alnum:20}",
        '"source": [\n  "import openai\\n",\n  "openai.api_key = \\"@S@\\"\\n"\n]',
    ),
    (
        "openai-service-account",
        "chat.txt",
        "sk-svcacct-{url:74}T3BlbkFJ{url:74}",
        "the old one hit its quota, try this: @S@",
    ),
    (
        "anthropic",
        "request.sh",
        "sk-ant-api03-{url:93}AA",
        'curl https://api.anthropic.com/v1/messages \\\n  -H "x-api-key: @S@" \\\n  -d @body.json',
    ),
    ("anthropic-admin", "scratch.txt", "sk-ant-admin01-{url:93}AA", "@S@"),
    ("anthropic-oauth", ".zshrc", "sk-ant-oat01-{url:93}AA", "export CLAUDE_CODE_OAUTH_TOKEN=@S@"),
    (
        "azure-openai",
        "llm.ts",
        "{alnum:52}JQQJ99BCAC{alnum:5}XJ3w3AAABACOG{alnum:4}",
        'const llm = new AzureOpenAI({ endpoint, apiKey: "@S@" });',
    ),
    ("huggingface", "train.py", "hf_{alpha:34}", 'from huggingface_hub import login\nlogin("@S@")'),
    (
        "replicate",
        "index.mjs",
        "r8_{alnum:37}",
        "const replicate = new Replicate({ auth: '@S@' });",
    ),
    ("groq", "secrets.toml", "gsk_{alnum:20}WGdyb3FY{alnum:24}", '[llm]\ngroq = "@S@"'),
    ("xai", "chat.txt", "xai-{alnum:80}", "Switch the summariser to grok. Here you go @S@"),
    ("perplexity", "mcp.json", "pplx-{alnum:48}", '"env": {\n  "PERPLEXITY_API_KEY": "@S@"\n}'),
    (
        "openrouter",
        "main.go",
        "sk-or-v1-{hex:64}",
        'cfg := openai.DefaultConfig("@S@")\ncfg.BaseURL = "https://openrouter.ai/api/v1"',
    ),
    ("deepseek", "config.yaml", "sk-{hex:32}", "models:\n  - provider: deepseek\n    apiKey: @S@"),
    ("mistral", ".env", "{alnum:32}", "MISTRAL_API_KEY=@S@"),
    ("cohere", "rerank.py", "{alnum:40}", 'co = cohere.Client("@S@")'),
    ("together", "terminal.txt", "tgp_v1_{url:43}", "C:\\work> set TOGETHER_API_KEY=@S@"),
    (
        "fireworks",
        "litellm.yaml",
        "fw_{b58:24}",
        "litellm_params:\n  model: fireworks_ai/llama-v3p1-70b-instruct\n  api_key: @S@",
    ),
    ("cerebras", "notes.md", "csk-{lower:48}", "- cerebras (free tier): `@S@`"),
    ("nvidia", "nim.py", "nvapi-{url:64}", 'llm = ChatNVIDIA(model=MODEL, api_key="@S@")'),
    (
        "elevenlabs",
        "Speech.swift",
        "sk_{hex:48}",
        'request.setValue("@S@", forHTTPHeaderField: "xi-api-key")',
    ),
    (
        "langsmith",
        "trace.py",
        "lsv2_pt_{hex:32}_{hex:10}",
        'os.environ["LANGCHAIN_API_KEY"] = "@S@"',
    ),
    ("langfuse", "compose.yml", "sk-lf-{uuid}", "environment:\n  - LANGFUSE_SECRET_KEY=@S@"),
    ("pinecone", "index.py", "pcsk_{b58:6}_{b58:63}", 'pc = Pinecone("@S@")'),
    ("wandb", "job.sbatch", "{hex:40}", "module load cuda\nwandb login @S@\npython train.py"),
    (
        "tavily",
        "mcp.json",
        "tvly-dev-{alnum:32}",
        '{"url": "https://mcp.tavily.com/mcp/?tavilyApiKey=@S@"}',
    ),
    ("firecrawl", "crawl.rs", "fc-{hex:32}", 'let app = FirecrawlApp::new("@S@")?;'),
    ("voyage", "embed.py", "pa-{url:43}", 'vo = voyageai.Client(api_key="@S@")'),
    (
        "deepgram",
        "transcribe.sh",
        "{hex:40}",
        "curl -H 'Authorization: Token @S@' https://api.deepgram.com/v1/listen",
    ),
    # Source hosting and CI
    (
        "github-classic",
        "terminal.txt",
        "ghp_<crc62 {alnum:30}>",
        "$ git remote -v\norigin  https://@S@@github.com/larkfield/ledger.git (fetch)",
    ),
    (
        "github-fine-grained",
        "chat.txt",
        "github_pat_11{upper:7}0{alnum:12}_{alnum:59}",
        "push it with @S@ and open a PR when the tests pass",
    ),
    (
        "github-oauth",
        "hosts.yml",
        "gho_<crc62 {alnum:30}>",
        "github.com:\n    user: mkowalski\n    oauth_token: @S@",
    ),
    (
        "github-installation",
        "ci.log",
        "ghs_<crc62 {alnum:30}>",
        "+ git clone https://x-access-token:@S@@github.com/larkfield/infra",
    ),
    (
        "github-user-to-server",
        "apps.json",
        "ghu_<crc62 {alnum:30}>",
        '{"github.com":{"user":"mkowalski","oauth_token":"@S@"}}',
    ),
    (
        "gitlab-pat",
        "api.sh",
        "glpat-{url:20}",
        'curl --header "PRIVATE-TOKEN: @S@" https://gitlab.com/api/v4/projects',
    ),
    (
        "gitlab-runner",
        "config.toml",
        "glrt-{url:20}",
        '[[runners]]\n  executor = "docker"\n  token = "@S@"',
    ),
    (
        "gitlab-deploy",
        "terminal.txt",
        "gldt-{url:20}",
        "$ docker login registry.gitlab.com -u deployer -p @S@",
    ),
    (
        "gitlab-trigger",
        "trigger.sh",
        "glptt-{hex:40}",
        'curl -X POST -F token=@S@ -F ref=main "$TRIGGER_URL"',
    ),
    (
        "bitbucket-app-password",
        ".git-credentials",
        "ATBB{alnum:24}{HEX:8}",
        "https://mkowalski:@S@@bitbucket.org",
    ),
    (
        "atlassian",
        "jira_sync.py",
        "ATATT3xFfGF0{url:171}={HEX:8}",
        'jira = JIRA(SERVER, basic_auth=("ops@larkfield.io", "@S@"))',
    ),
    (
        "azure-devops",
        "setup.ps1",
        "{alnum:52}JQQJ99BDACAAAAA{alnum:5}AAASAZDO{alnum:4}",
        '$pat = "@S@"\n$pat | az devops login',
    ),
    ("sourcegraph", ".bashrc", "sgp_{hex:16}_{hex:40}", "export SRC_ACCESS_TOKEN=@S@"),
    ("circleci", "cli.yml", "CCIPAT_{b58:22}_{hex:40}", "host: https://circleci.com\ntoken: @S@"),
    ("buildkite", "builds.rb", "bkua_{hex:40}", "client = Buildkit.new(token: '@S@')"),
    ("travis", "terminal.txt", "{url:22}", "$ travis whoami --pro --token @S@"),
    (
        "jenkins",
        "kick.sh",
        "11{hex:32}",
        "curl -X POST -u deploy:@S@ https://jenkins.larkfield.io/job/web/build",
    ),
    ("codecov", "codecov.yml", "{uuid}", "codecov:\n  token: @S@"),
    ("sonarqube", "Jenkinsfile", "sqp_{hex:40}", "sh 'mvn verify sonar:sonar -Dsonar.login=@S@'"),
    ("snyk", "terminal.txt", "{uuid}", "$ snyk auth @S@\nYour account has been authenticated."),
    (
        "terraform-cloud",
        ".terraformrc",
        "{alnum:14}.atlasv1.{alnum:67}",
        'credentials "app.terraform.io" {\n  token = "@S@"\n}',
    ),
    (
        "pulumi",
        "deploy.yml",
        "pul-{hex:40}",
        "- uses: pulumi/actions@v5\n  env:\n    PULUMI_ACCESS_TOKEN: @S@",
    ),
    # Package registries
    ("npm", ".npmrc", "npm_<crc62 {alnum:30}>", "//registry.npmjs.org/:_authToken=@S@"),
    (
        "pypi",
        ".pypirc",
        "pypi-AgEIcHlwaS5vcmcCJ{url:157}",
        "[pypi]\nusername = __token__\npassword = @S@",
    ),
    ("rubygems", "credentials", "rubygems_{hex:48}", "---\n:rubygems_api_key: @S@"),
    ("crates-io", "terminal.txt", "cio{alnum:32}", "$ cargo login @S@"),
    (
        "nuget",
        "publish.cmd",
        "oy2{lower:43}",
        "dotnet nuget push Ledger.1.4.0.nupkg -k @S@ -s nuget.org",
    ),
    (
        "docker-hub",
        "build.sh",
        "dckr_pat_{url:27}",
        "echo @S@ | docker login -u larkfield --password-stdin",
    ),
    (
        "artifactory-key",
        "upload.sh",
        "AKCp{alnum:69}",
        'curl -H "X-JFrog-Art-Api:@S@" -T app.jar "$REPO/libs-release/"',
    ),
    (
        "artifactory-reference",
        "settings.xml",
        "<b64 reftkn:01:17{digit:8}:{alnum:27}>",
        "<server>\n  <id>central</id>\n  <password>@S@</password>\n</server>",
    ),
    (
        "clojars",
        "profiles.clj",
        "CLOJARS_{hex:60}",
        '{:auth {:repository-auth {#"clojars" {:username "mk" :password "@S@"}}}}',
    ),
    # Payments
    (
        "stripe-live",
        "billing.rb",
        "sk_live_51{alnum:97}",
        "require 'stripe'\nStripe.api_key = '@S@'",
    ),
    (
        "stripe-restricted",
        "terminal.txt",
        "rk_live_51{alnum:97}",
        "$ curl https://api.stripe.com/v1/charges -u @S@:",
    ),
    (
        "stripe-webhook",
        "webhook.js",
        "whsec_{alnum:32}",
        "const event = stripe.webhooks.constructEvent(req.body, sig, '@S@');",
    ),
    (
        "square-access",
        "Pay.java",
        "EAAA{url:60}",
        'SquareClient client = new SquareClient.Builder()\n    .accessToken("@S@")\n    .build();',
    ),
    ("square-secret", "notes.txt", "sq0csp-{url:43}", "Square, production app\n@S@"),
    ("paypal", ".env", "E{url:79}", "PAYPAL_MODE=live\nPAYPAL_CLIENT_SECRET=@S@"),
    (
        "braintree",
        "checkout.php",
        "access_token$production${lower:16}${hex:32}",
        "$gateway = new Braintree\\Gateway(['accessToken' => '@S@']);",
    ),
    (
        "razorpay",
        "application.properties",
        "{alnum:24}",
        "razorpay.currency=INR\nrazorpay.key.secret=@S@",
    ),
    (
        "paystack",
        "pay.dart",
        "sk_live_{hex:40}",
        "final headers = {'Authorization': 'Bearer @S@'};",
    ),
    (
        "flutterwave",
        "rave.js",
        "FLWSECK-{hex:32}-X",
        'const flw = new Flutterwave(publicKey, "@S@");',
    ),
    ("mollie", "mollie.php", "live_{alnum:30}", '$mollie->setApiKey("@S@");'),
    (
        "mercado-pago",
        "pagos.py",
        "APP_USR-{digit:16}-031114-{hex:32}-{digit:9}",
        'sdk = mercadopago.SDK("@S@")',
    ),
    (
        "shopify-admin",
        "orders.http",
        "shpat_{hex:32}",
        "GET https://larkfield.myshopify.com/admin/api/2024-10/orders.json\n"
        "X-Shopify-Access-Token: @S@",
    ),
    (
        "woocommerce",
        "shop.py",
        "cs_{hex:40}",
        'wcapi = API(url=SHOP, consumer_key=KEY, consumer_secret="@S@")',
    ),
    # Messaging and mail
    (
        "slack-bot",
        "bot.py",
        "xoxb-{nonzero:13}-{nonzero:13}-{alnum:24}",
        'client = WebClient(token="@S@")',
    ),
    (
        "slack-user",
        "export.log",
        "xoxp-{nonzero:12}-{nonzero:12}-{nonzero:13}-{hex:32}",
        "INFO GET /api/conversations.list?token=@S@&limit=200 200 OK",
    ),
    (
        "slack-app",
        "socket.py",
        "xapp-1-A0{upper:9}-{nonzero:13}-{hex:64}",
        'SocketModeHandler(app, "@S@").start()',
    ),
    (
        "slack-webhook",
        "alertmanager.yml",
        "T0{upper:9}/B0{upper:9}/{alnum:24}",
        "slack_configs:\n  - api_url: https://hooks.slack.com/services/@S@",
    ),
    ("discord-bot", "bot.js", "<b64url 1{digit:18}>.G{url:5}.{url:38}", "client.login('@S@');"),
    (
        "discord-webhook",
        "notify.lua",
        "{url:68}",
        'local hook = "https://discord.com/api/webhooks/1214478035529174096/@S@"',
    ),
    (
        "telegram",
        "alert.sh",
        "7{digit:9}:AA{url:33}",
        'curl -s "https://api.telegram.org/bot@S@/sendMessage" -d text=done',
    ),
    (
        "twilio",
        "Sms.cs",
        "{hex:32}",
        'const string authToken = "@S@";\nTwilioClient.Init(accountSid, authToken);',
    ),
    ("sendgrid", "sasl_passwd", "SG.{url:22}.{url:43}", "[smtp.sendgrid.net]:587 apikey:@S@"),
    (
        "mailgun",
        "mail.sh",
        "key-{hex:32}",
        "curl -s --user 'api:@S@' https://api.mailgun.net/v3/mg.larkfield.io/messages",
    ),
    (
        "mailchimp",
        "chat.txt",
        "{hex:32}-us14",
        "Marketing sent this over for the newsletter signup: @S@",
    ),
    ("postmark", "mailer.js", "{uuid}", 'const mailer = new postmark.ServerClient("@S@");'),
    (
        "brevo",
        "runtime.exs",
        "xkeysib-{hex:64}-{alnum:16}",
        'config :ledger, Ledger.Mailer, api_key: "@S@"',
    ),
    ("resend", "route.ts", "re_{b58:8}_{b58:24}", "const resend = new Resend('@S@');"),
    (
        "meta-graph",
        "whatsapp.sh",
        "EAA{alnum:10}BO{alnum:180}ZDZD",
        'curl "https://graph.facebook.com/v19.0/me?access_token=@S@"',
    ),
    (
        "twitter-bearer",
        "tweets.R",
        "AAAAAAAAAAAAAAAAAAAAA{alnum:7}EAAAAA{alnum:27}%3D{alnum:50}",
        'bearer <- "@S@"',
    ),
    # Monitoring
    (
        "datadog",
        "install.sh",
        "{hex:32}",
        'DD_API_KEY=@S@ DD_SITE="datadoghq.eu" bash install_agent.sh',
    ),
    (
        "new-relic-user",
        "newrelic.tf",
        "NRAK-{upper:27}",
        'provider "newrelic" {\n  region  = "EU"\n  api_key = "@S@"\n}',
    ),
    ("new-relic-licence", "newrelic.ini", "{hex:32}FFFFNRAL", "[newrelic]\nlicense_key = @S@"),
    ("sentry-user", ".sentryclirc", "sntryu_{hex:64}", "[auth]\ntoken=@S@"),
    (
        "sentry-org",
        "sentry.properties",
        'sntrys_<b64 {"iat":17{digit:8}.{digit:6},"url":"https://sentry.io",'
        '"region_url":"https://us.sentry.io","org":"{word}"}>_{b64:43}',
        "defaults.project=web\nauth.token=@S@",
    ),
    (
        "grafana-service-account",
        "chat.txt",
        "<crchex glsa_{alnum:32}>",
        "The dashboards are on grafana.larkfield.io, and @S@ should get you in.",
    ),
    (
        "grafana-cloud",
        "config.alloy",
        'glc_<b64 {"o":"{nonzero:6}","n":"stack-{word}","k":"{alnum:24}",'
        '"m":{"r":"prod-eu-west-2"}}>',
        'basic_auth {\n  username = "884213"\n  password = "@S@"\n}',
    ),
    ("dynatrace", "dynakube.yaml", "dt0c01.{b32:24}.{b32:64}", "stringData:\n  apiToken: @S@"),
    ("pagerduty", "oncall.go", "u+{url:18}", 'client := pagerduty.NewClient("@S@")'),
    (
        "splunk-hec",
        "hec.sh",
        "{uuid}",
        'curl "$HEC/services/collector" -H "Authorization: Splunk @S@" -d @event.json',
    ),
    (
        "honeycomb",
        ".env",
        "hcaik_01{lower:56}",
        'OTEL_EXPORTER_OTLP_HEADERS="x-honeycomb-team=@S@"',
    ),
    ("posthog", "notes.md", "phx_{alnum:47}", "| Service | Value |\n|---|---|\n| PostHog | @S@ |"),
    # Databases and secret stores
    (
        "supabase-pat",
        "mcp.json",
        "sbp_{hex:40}",
        '"args": ["-y", "@supabase/mcp-server-supabase", "--access-token", "@S@"]',
    ),
    (
        "supabase-service-role",
        "admin.ts",
        '<b64url {"alg":"HS256","typ":"JWT"}>.<b64url {"iss":"supabase","ref":"{az:20}",'
        '"role":"service_role","iat":17{digit:8},"exp":20{digit:8}}>.{urlbytes:32}',
        "export const admin = createClient(url, '@S@');",
    ),
    (
        "planetscale",
        "database.yml",
        "pscale_pw_{alnum:43}",
        "production:\n  host: aws.connect.psdb.cloud\n  password: @S@",
    ),
    (
        "neon",
        "terminal.txt",
        "npg_{alnum:12}",
        "$ psql 'postgresql://neondb_owner:@S@@ep-calm-sun-a2k4.eu-central-1.aws.neon.tech/neondb'",
    ),
    ("databricks", ".databrickscfg", "dapi{hex:32}", "[DEFAULT]\ntoken = @S@"),
    (
        "elastic",
        "search.py",
        "<b64 {url:20}:{url:22}>",
        'es = Elasticsearch(ES_URL, api_key="@S@")',
    ),
    ("influxdb", "sensor.ino", "{bytes:64}", '#define INFLUXDB_TOKEN "@S@"'),
    (
        "astra-db",
        "Store.scala",
        "AstraCS:{alpha:24}:{hex:64}",
        'val client = new DataAPIClient("@S@")',
    ),
    (
        "vault",
        "terminal.txt",
        "hvs.CAESI{url:90}",
        "Key                  Value\n---                  -----\ntoken                @S@\n"
        "token_duration       768h",
    ),
    (
        "doppler",
        "Dockerfile",
        "dp.st.prd.{alnum:43}",
        'ENV DOPPLER_TOKEN=@S@\nCMD ["doppler", "run", "--", "node", "server.js"]',
    ),
    ("age", "keys.txt", "<age {bech32:51}q>", "# created: 2025-02-03T10:21:44Z\n@S@"),
    # SaaS
    (
        "notion",
        "chat.txt",
        "ntn_{digit:11}{alnum:35}",
        "I made the integration and shared the page with it (@S@).",
    ),
    (
        "linear",
        "issues.sh",
        "lin_api_{alnum:40}",
        "http POST api.linear.app/graphql Authorization:@S@ query=@q.graphql",
    ),
    (
        "airtable",
        "sync.js",
        "pat{alnum:14}.{hex:64}",
        "const base = new Airtable({ apiKey: '@S@' }).base(baseId);",
    ),
    (
        "figma",
        "terminal.txt",
        "figd_{url:40}",
        "$ npx figma-developer-mcp --figma-api-key=@S@ --stdio",
    ),
    ("hubspot", "Crm.kt", "pat-na1-{uuid}", 'private const val HUBSPOT = "@S@"'),
    ("postman", "test.sh", "PMAK-{hex:24}-{hex:34}", "postman login --with-api-key @S@"),
    ("dropbox", "backup.py", "sl.B{url:135}", "dbx = dropbox.Dropbox('@S@')"),
    (
        "mapbox-secret",
        "gradle.properties",
        'sk.<b64url {"u":"{word}","a":"cl{lower:23}"}>.{urlbytes:16}',
        "MAPBOX_DOWNLOADS_TOKEN=@S@",
    ),
    (
        "okta",
        "users.http",
        "00{url:40}",
        "GET https://larkfield.okta.com/api/v1/users\nAuthorization: SSWS @S@",
    ),
    (
        "contentful",
        ".contentfulrc.json",
        "CFPAT-{url:43}",
        '{"managementToken": "@S@", "activeEnvironmentId": "master"}',
    ),
    (
        "salesforce",
        "terminal.txt",
        "00D{alnum:12}!AQ{alnum:40}.{alnum:30}_{alnum:22}",
        "$ sf org display\n Access Token     @S@\n Alias            prod",
    ),
    ("apify", "scrape.py", "apify_api_{alnum:36}", '# client = ApifyClient("@S@")'),
    ("ngrok", "terminal.txt", "2{alnum:26}_{b58:21}", "$ ngrok config add-authtoken @S@"),
    (
        "asana",
        "tasks.rb",
        "2/12{digit:14}/12{digit:14}:{hex:32}",
        "c.authentication :access_token, '@S@'",
    ),
    (
        "typeform",
        "Forms.gs",
        "tfp_{b58:44}_{b58:14}",
        "var options = { headers: { Authorization: 'Bearer ' + '@S@' } };",
    ),
    ("algolia-admin", "reindex.js", "{hex:32}", "const client = algoliasearch(appId, '@S@');"),
    ("cloudinary", ".env", "{url:27}", "CLOUDINARY_URL=cloudinary://482915736204817:@S@@larkfield"),
    ("launchdarkly", "Flags.java", "sdk-{uuid}", 'LDClient client = new LDClient("@S@");'),
    (
        "shippo",
        "error.log",
        "shippo_live_{hex:40}",
        "WARN label purchase failed, retrying with args=('@S@', 3)",
    ),
)

_LABELLED: tuple[_Row, ...] = (
    # Declarations and assignments
    ("python-constant", "settings.py", "{human}", 'DB_USER = "ledger"\nDB_PASSWORD = "@S@"'),
    (
        "python-annotated",
        "config.py",
        "{hex:64}",
        'class Settings(BaseSettings):\n    jwt_secret: str = "@S@"',
    ),
    ("python-bytes", "signing.py", "{random}", 'HMAC_KEY = b"@S@"'),
    ("python-parenthesised", "client.py", "{alnum:64}", 'PARTNER_CLIENT_SECRET = (\n    "@S@"\n)'),
    ("django-secret-key", "settings.py", "{django:50}", "SECRET_KEY = '@S@'\nDEBUG = False"),
    ("flask-subscript", "app.py", "{hex:32}", "app.config['SECRET_KEY'] = '@S@'"),
    ("typescript-typed", "auth.ts", "{random}", "private readonly clientSecret: string = '@S@';"),
    (
        "javascript-object",
        "db.js",
        "{human}",
        "const pool = mysql.createPool({ host, user: 'shop', password: '@S@' });",
    ),
    ("javascript-backticks", "session.js", "{dashed}", "const cookieSecret = `@S@`;"),
    ("java-constant", "Database.java", "{human}", 'private static final String DB_PASS = "@S@";'),
    ("java-char-array", "Tls.java", "{plain}", 'char[] keystorePassword = "@S@".toCharArray();'),
    ("kotlin-typed", "Api.kt", "{hex:40}", 'private val apiSecret: String = "@S@"'),
    (
        "csharp-property",
        "MailOptions.cs",
        "{strong}",
        'public string SmtpPassword { get; set; } = "@S@";',
    ),
    ("go-short", "main.go", "{human}", 'user := "reports"\npasswd := "@S@"'),
    ("go-byte-slice", "jwt.go", "{alnum:32}", 'var signingKey = []byte("@S@")'),
    ("rust-const", "config.rs", "{random}", 'const ADMIN_TOKEN: &str = "@S@";'),
    (
        "rust-struct",
        "db.rs",
        "{human}",
        'let login = Login {\n    user: "ingest".into(),\n    password: String::from("@S@"),\n};',
    ),
    (
        "c-define",
        "config.h",
        "{plain}",
        '#define WIFI_SSID "Larkfield-2G"\n#define WIFI_PASS "@S@"',
    ),
    ("c-array", "mqtt.c", "{random}", 'static const char mqtt_password[] = "@S@";'),
    ("cpp-braces", "client.cpp", "{strong}", 'const std::string kPassword{"@S@"};'),
    ("swift-typed", "Keys.swift", "{hex:48}", 'static let appSecret: String = "@S@"'),
    ("objective-c", "Client.m", "{alnum:40}", 'static NSString *const kClientSecret = @"@S@";'),
    (
        "php-define",
        "wp-config.php",
        "{strong}",
        "define( 'DB_USER', 'wp_shop' );\ndefine( 'DB_PASSWORD', '@S@' );",
    ),
    (
        "php-array",
        "mail.php",
        "{human}",
        "'username' => 'noreply@larkfield.io',\n'password' => '@S@',",
    ),
    ("ruby-symbol", "deploy.rb", "{plain}", 'set :db_password, "@S@"'),
    ("perl-scalar", "report.pl", "{human}", "my $dbuser = 'reports';\nmy $dbpw = '@S@';"),
    (
        "elixir-config",
        "prod.exs",
        "{b64:64}",
        'config :ledger, LedgerWeb.Endpoint,\n  secret_key_base: "@S@"',
    ),
    ("r-arrow", "load.R", "{human}", 'db_pwd <- "@S@"'),
    ("visual-basic", "Module1.vb", "{human}", 'Dim strPassword As String = "@S@"'),
    (
        "powershell-secure-string",
        "join.ps1",
        "{human}",
        "$sec = ConvertTo-SecureString '@S@' -AsPlainText -Force",
    ),
    (
        "gradle-signing",
        "build.gradle",
        "{plain}",
        "release {\n    storeFile file('upload.jks')\n    storePassword '@S@'\n}",
    ),
    # Defaults and call arguments
    (
        "python-default-argument",
        "db.py",
        "{human}",
        'def connect(host: str, user: str = "etl", password: str = "@S@") -> Connection:',
    ),
    ("python-getenv", "config.py", "{random}", 'pw = os.environ.get("REDIS_PASSWORD", "@S@")'),
    ("argparse-default", "sync.py", "{plain}", 'parser.add_argument("--password", default="@S@")'),
    (
        "javascript-fallback",
        "server.js",
        "{hex:48}",
        "const key = process.env.JWT_SECRET || '@S@';",
    ),
    ("ruby-fetch", "redis.rb", "{random}", 'ENV.fetch("SIDEKIQ_PASSWORD") { "@S@" }'),
    ("shell-default", "entrypoint.sh", "{plain}", ': "${ADMIN_PASSWORD:=@S@}"'),
    ("spring-default", "application.yml", "{plain}", "datasource:\n  password: ${DB_PASSWORD:@S@}"),
    (
        "python-keyword",
        "fetch.py",
        "{human}",
        'ssh.connect("10.20.4.17", username="deploy", password="@S@")',
    ),
    (
        "smtp-login",
        "mail.py",
        "{az:4} {az:4} {az:4} {az:4}",
        'server.starttls()\nserver.login("alerts@larkfield.io", "@S@")',
    ),
    ("requests-auth", "poll.py", "{random}", 'r = requests.get(url, auth=("svc_reports", "@S@"))'),
    (
        "jdbc-positional",
        "Dao.java",
        "{human}",
        'Connection c = DriverManager.getConnection(url, "billing", "@S@");',
    ),
    ("java-setter", "Pool.java", "{strong}", 'ds.setUsername("billing");\nds.setPassword("@S@");'),
    ("java-map", "Warehouse.java", "{human}", 'props.put("password", "@S@");'),
    (
        "network-credential",
        "Mailer.cs",
        "{human}",
        'smtp.Credentials = new NetworkCredential("noreply", "@S@");',
    ),
    (
        "jwt-sign",
        "login.js",
        "{random}",
        "return jwt.sign({ sub: user.id }, '@S@', { expiresIn: '7d' });",
    ),
    (
        "browser-fill",
        "smoke.spec.ts",
        "{human}",
        "await page.goto('https://admin.larkfield.io');\nawait page.fill('#password', '@S@');",
    ),
    # XML
    (
        "xml-element",
        "settings.xml",
        "{human}",
        "<server>\n  <username>deployer</username>\n  <password>@S@</password>\n</server>",
    ),
    (
        "xml-attribute",
        "tomcat-users.xml",
        "{plain}",
        '<user username="manager" password="@S@" roles="manager-gui"/>',
    ),
    ("xml-key-value", "Web.config", "{strong}", '<add key="SmtpPassword" value="@S@" />'),
    (
        "xml-hibernate",
        "hibernate.cfg.xml",
        "{human}",
        '<property name="hibernate.connection.password">@S@</property>',
    ),
    (
        "xml-hadoop",
        "hive-site.xml",
        "{random}",
        "<property>\n  <name>javax.jdo.option.ConnectionPassword</name>\n  <value>@S@</value>\n"
        "</property>",
    ),
    ("xml-cdata", "local.xml", "{strong}", "<password><![CDATA[@S@]]></password>"),
    ("xml-android", "strings.xml", "{hex:32}", '<string name="api_secret">@S@</string>'),
    ("xml-plist", "Info.plist", "{alnum:32}", "<key>ClientSecret</key>\n<string>@S@</string>"),
    (
        "xml-soap",
        "request.xml",
        "{human}",
        "<wsse:Username>erp_sync</wsse:Username>\n<wsse:Password "
        'Type="PasswordText">@S@</wsse:Password>',
    ),
    # YAML, JSON and TOML
    ("yaml-bare", "database.yml", "{plain}", "production:\n  username: ledger\n  password: @S@"),
    ("yaml-quoted", "values.yaml", "{strong}", 'auth:\n  rootPassword: "@S@"'),
    ("yaml-folded", "config.yml", "{urlbytes:48}", "oidc:\n  client_secret: >-\n    @S@"),
    ("yaml-flow", "targets.yml", "{plain}", "- {host: nas01, user: backup, pass: @S@}"),
    ("yaml-passphrase", "borgmatic.yaml", "{phrase}", "encryption_passphrase: @S@\nkeep_daily: 7"),
    ("ansible-become", "all.yml", "{human}", "ansible_user: ops\nansible_become_pass: '@S@'"),
    (
        "json-password",
        "sftp.json",
        "{human}",
        '{\n  "host": "web02.larkfield.io",\n  "username": "www",\n  "password": "@S@"\n}',
    ),
    (
        "json-nested-key",
        "appsettings.json",
        "{alnum:48}",
        '"Jwt": {\n  "Issuer": "larkfield",\n  "Key": "@S@"\n}',
    ),
    (
        "json-escaped",
        "gateway.log",
        "{human}",
        '{"level":"debug","body":"{\\"email\\":\\"ana@larkfield.io\\",\\"password\\":\\"@S@\\"}"}',
    ),
    (
        "json-name-value",
        "task-definition.json",
        "{random}",
        '"environment": [{"name": "DB_PASSWORD", "value": "@S@"}]',
    ),
    (
        "json-refresh-token",
        "response.json",
        "{urlbytes:32}",
        '{"token_type":"bearer","expires_in":3600,"refresh_token":"@S@"}',
    ),
    ("json-arm-parameter", "parameters.json", "{human}", '"adminPassword": {\n  "value": "@S@"\n}'),
    ("toml-master-key", "config.toml", "{urlbytes:32}", 'env = "production"\nmaster_key = "@S@"'),
    # Env, INI and other configuration
    ("env-bare", ".env", "{random}", "DB_USERNAME=shop\nDB_PASSWORD=@S@"),
    ("env-base64-secret", ".env.production", "{bytes:32}", 'NEXTAUTH_SECRET="@S@"'),
    ("env-laravel", ".env", "{bytes:32}", "APP_ENV=production\nAPP_KEY=base64:@S@"),
    ("env-commented", ".env", "{human}", "# production\n# MAIL_PWD=@S@"),
    ("env-totp", ".env", "{b32:32}", "ADMIN_TOTP_SEED=@S@"),
    ("env-encryption-key", "airflow.env", "{urlbytes:32}=", "AIRFLOW__CORE__FERNET_KEY=@S@"),
    ("ini-client", ".my.cnf", "{plain}", "[client]\nuser = root\npassword = @S@"),
    (
        "ini-wireguard",
        "wg0.conf",
        "{bytes:32}",
        "[Interface]\nAddress = 10.8.0.2/24\nPrivateKey = @S@",
    ),
    (
        "properties-spring",
        "application.properties",
        "{human}",
        "spring.datasource.username=orders\nspring.datasource.password=@S@",
    ),
    (
        "properties-jaas",
        "client.properties",
        "{b64:64}",
        "sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required "
        "username='ingest' password='@S@';",
    ),
    (
        "systemd-environment",
        "worker.service",
        "{hex:40}",
        '[Service]\nEnvironment="WEBHOOK_SECRET=@S@"',
    ),
    ("redis-conf", "redis.conf", "{random}", "bind 0.0.0.0\nrequirepass @S@"),
    ("netrc", ".netrc", "{random}", "machine files.larkfield.io login ci password @S@"),
    ("pgpass", ".pgpass", "{plain}", "db1.larkfield.io:5432:ledger:analyst:@S@"),
    (
        "wpa-supplicant",
        "wpa_supplicant.conf",
        "{phrase}",
        'network={\n    ssid="Larkfield"\n    psk="@S@"\n}',
    ),
    (
        "cisco-user",
        "switch.cfg",
        "{human}",
        "hostname core-sw1\nusername netops privilege 15 secret 0 @S@",
    ),
    (
        "fstab-cifs",
        "fstab",
        "{plain}",
        "//nas01/media /mnt/media cifs username=media,password=@S@,uid=1000 0 0",
    ),
    # Connection strings and URLs
    (
        "url-postgres",
        ".env",
        "{random}",
        "DATABASE_URL=postgres://ledger:@S@@db1.larkfield.io:5432/ledger",
    ),
    (
        "url-mongodb",
        "db.js",
        "{plain}",
        "mongoose.connect('mongodb+srv://app:@S@@cluster0.k3x9a.mongodb.net/shop');",
    ),
    (
        "url-redis-no-user",
        "celery.py",
        "{hex:32}",
        'broker = "rediss://:@S@@cache.larkfield.io:6380/0"',
    ),
    (
        "url-percent-encoded",
        "alembic.ini",
        "<percent {Word}@{Leet}#{digit:2}>",
        "sqlalchemy.url = mysql+pymysql://etl:@S@@10.20.1.8/warehouse",
    ),
    (
        "url-amqp",
        "worker.log",
        "{plain}",
        "ERROR cannot connect to amqp://orders:@S@@mq01:5672//: timed out",
    ),
    ("url-proxy", ".bashrc", "{plain}", "export https_proxy=http://mkowalski:@S@@proxy.corp:3128"),
    (
        "url-query-password",
        "access.log",
        "{plain}",
        '10.20.0.4 - - [11/Mar/2025:09:14:02 +0000] "GET /login?user=ana&pwd=@S@ HTTP/1.1" 302 0',
    ),
    (
        "url-query-key",
        "feed.py",
        "{hex:32}",
        'FEED = "https://data.larkfield.io/v2/rates?base=EUR&apikey=@S@"',
    ),
    (
        "url-otpauth",
        "notes.md",
        "{b32:32}",
        "otpauth://totp/Larkfield:ops?secret=@S@&issuer=Larkfield",
    ),
    (
        "dsn-jdbc",
        "job.conf",
        "{plain}",
        'url = "jdbc:postgresql://dw:5432/sales?user=spark&password=@S@&ssl=true"',
    ),
    (
        "dsn-ado",
        "appsettings.json",
        "{human}",
        '"Default": "Server=sql01;Database=Crm;User Id=sa;Password=@S@;Encrypt=True"',
    ),
    ("dsn-odbc", "extract.py", "{strong}", 'cn = pyodbc.connect("DSN=erp;UID=reader;PWD={@S@}")'),
    (
        "dsn-libpq",
        "store.go",
        "{random}",
        'db, err := sql.Open("postgres", "host=db1 user=api password=@S@ dbname=api")',
    ),
    (
        "dsn-go-mysql",
        "db.go",
        "{plain}",
        'dsn := "shop:@S@@tcp(10.20.1.8:3306)/shop?parseTime=true"',
    ),
    (
        "dsn-oracle",
        "nightly.sh",
        "{Word}{Word}{digit:2}",
        "sqlplus -s billing/@S@@ORCLPDB @close_day.sql",
    ),
    # Headers, cookies and request bodies
    (
        "header-bearer",
        "terminal.txt",
        "{alnum:48}",
        "> GET /v1/orders HTTP/2\n> authorization: Bearer @S@\n> accept: */*",
    ),
    (
        "header-api-key",
        "check.sh",
        "{uuid}",
        "curl -H 'X-Api-Key: @S@' https://api.larkfield.io/v1/stock",
    ),
    (
        "header-nginx",
        "nginx.conf",
        "{hex:40}",
        'location /internal/ {\n    proxy_set_header X-Auth-Token "@S@";\n}',
    ),
    (
        "cookie-request",
        "request.http",
        "{lower:32}",
        "GET /admin/ HTTP/1.1\nCookie: theme=dark; sessionid=@S@; lang=en",
    ),
    (
        "cookie-response",
        "terminal.txt",
        "{HEX:32}",
        "< HTTP/1.1 302\n< Set-Cookie: JSESSIONID=@S@; Path=/; HttpOnly",
    ),
    (
        "cookie-curl",
        "scrape.sh",
        "{lower:26}",
        "curl -b 'PHPSESSID=@S@' https://shop.larkfield.io/account",
    ),
    (
        "form-body",
        "token.sh",
        "{alnum:32}",
        "curl -d 'grant_type=client_credentials&client_id=erp&client_secret=@S@' \"$IDP/token\"",
    ),
    # Command lines
    (
        "cli-mysql",
        "crontab",
        "{plain}",
        "0 2 * * * mysqldump -u root -p@S@ shop > /backup/shop.sql",
    ),
    ("cli-pgpassword", "terminal.txt", "{human}", "$ PGPASSWORD='@S@' psql -h db1 -U ledger"),
    (
        "cli-curl-user",
        "terminal.txt",
        "{random}",
        "$ curl -k -u elastic:@S@ https://es01:9200/_cat/indices",
    ),
    ("cli-sshpass", "push.sh", "{human}", "sshpass -p '@S@' scp build.tgz deploy@web02:/srv/"),
    (
        "cli-long-flag",
        ".bash_history",
        "{plain}",
        "mongosh --host mongo1 --username admin --password @S@",
    ),
    (
        "cli-flag-equals",
        "mirror.sh",
        "{random}",
        "wget --user=vendor --password=@S@ ftp://ftp.larkfield.io/prices.csv",
    ),
    ("cli-redis", "terminal.txt", "{hex:24}", "$ redis-cli -h cache01 -a @S@ ping\nPONG"),
    (
        "cli-sqlcmd",
        "restore.bat",
        "{Word}@20{digit:2}",
        'sqlcmd -S sql01 -U sa -P "@S@" -i restore.sql',
    ),
    (
        "cli-openssl",
        "certs.sh",
        "{plain}",
        "openssl pkcs12 -export -in site.pem -out site.pfx -passout pass:@S@",
    ),
    ("cli-keytool", "keys.sh", "{plain}", "keytool -list -keystore prod.jks -storepass @S@"),
    ("cli-gpg", "backup.sh", "{phrase}", 'gpg --batch --passphrase "@S@" -c ledger.tar'),
    (
        "cli-ldap",
        "terminal.txt",
        "{human}",
        "$ ldapsearch -x -D cn=admin,dc=larkfield,dc=io -w '@S@' uid=ana",
    ),
    ("cli-sudo-stdin", "terminal.txt", "{plain}", "$ echo @S@ | sudo -S systemctl restart nginx"),
    ("cli-net-use", "map.bat", "{plain}", "net use Z: \\\\fs01\\finance /user:CORP\\scanner @S@"),
    # SQL
    ("sql-postgres", "roles.sql", "{strong}", "ALTER ROLE analyst WITH LOGIN PASSWORD '@S@';"),
    ("sql-mysql", "init.sql", "{human}", "CREATE USER 'shop'@'%' IDENTIFIED BY '@S@';"),
    (
        "sql-server",
        "logins.sql",
        "{human}",
        "CREATE LOGIN reports WITH PASSWORD = N'@S@', CHECK_POLICY = OFF;",
    ),
    (
        "sql-insert",
        "accounts.sql",
        "{human}",
        "INSERT INTO ftp_accounts (username, password)\nVALUES ('vendor', '@S@');",
    ),
    # Containers and infrastructure
    ("dockerfile-env", "Dockerfile", "{plain}", "FROM mariadb:11\nENV MARIADB_ROOT_PASSWORD @S@"),
    ("dockerfile-chpasswd", "Dockerfile", "{human}", "RUN echo 'root:@S@' | chpasswd"),
    (
        "docker-run",
        "terminal.txt",
        "{dashed}",
        "$ docker run -d -e POSTGRES_PASSWORD=@S@ -p 5432:5432 postgres:16",
    ),
    (
        "compose-list",
        "docker-compose.yml",
        "{random}",
        "environment:\n  - RABBITMQ_DEFAULT_USER=orders\n  - RABBITMQ_DEFAULT_PASS=@S@",
    ),
    (
        "kubernetes-env",
        "deployment.yaml",
        "{strong}",
        'env:\n  - name: SMTP_PASSWORD\n    value: "@S@"',
    ),
    (
        "kubectl-literal",
        "terminal.txt",
        "{human}",
        "$ kubectl create secret generic db --from-literal=password='@S@'",
    ),
    (
        "helm-set",
        "install.sh",
        "{plain}",
        "helm install grafana grafana/grafana --set adminPassword=@S@",
    ),
    (
        "terraform-attribute",
        "rds.tf",
        "{random}",
        'resource "aws_rds_cluster" "main" {\n  master_username = "ledger"\n  master_password = '
        '"@S@"\n}',
    ),
    (
        "terraform-variable",
        "variables.tf",
        "{human}",
        'variable "db_password" {\n  type    = string\n  default = "@S@"\n}',
    ),
    # Base64-wrapped values
    (
        "base64-kubernetes",
        "secret.yaml",
        "<b64 {human}>",
        "kind: Secret\ntype: Opaque\ndata:\n  db-password: @S@",
    ),
    (
        "base64-kubernetes-url",
        "secret.yaml",
        "<b64 postgres://api:{random}@db1:5432/api>",
        "kind: Secret\ndata:\n  DATABASE_URL: @S@",
    ),
    (
        "base64-basic",
        "request.http",
        "<b64 {word}:{human}>",
        "POST /api/import HTTP/1.1\nAuthorization: Basic @S@",
    ),
    (
        "base64-docker-auth",
        "config.json",
        "<b64 ci:{random}>",
        '{"auths": {"registry.larkfield.io": {"auth": "@S@"}}}',
    ),
    (
        "base64-npm-auth",
        ".npmrc",
        "<b64 builder:{plain}>",
        "//nexus.larkfield.io/repository/npm/:_auth=@S@",
    ),
    (
        "base64-decoded-in-code",
        "upload.py",
        "<b64 {human}>",
        'password = base64.b64decode("@S@").decode()',
    ),
    # Sentences, notes and program output
    (
        "sentence-is",
        "chat.txt",
        "{human}",
        "ssh in as deploy, the password is @S@ and the logs are under /srv/app",
    ),
    (
        "sentence-for",
        "email.txt",
        "{plain}",
        "Hi Ana,\n\nThe password for the staging database is @S@.\n\nMarek",
    ),
    (
        "sentence-reset",
        "ticket.md",
        "{human}",
        "I've reset the admin password to `@S@`, please try again.",
    ),
    ("sentence-pair", "chat.txt", "{plain}", "you can log in with ana@larkfield.io / @S@"),
    (
        "sentence-passphrase",
        "handover.md",
        "{phrase}",
        'The backup disk is encrypted, passphrase "@S@".',
    ),
    ("sentence-key", "chat.txt", "{hex:32}", "here's my API key for the stock service: @S@"),
    ("sentence-german", "zugang.txt", "{human}", "Benutzer: buchhaltung\nPasswort: @S@"),
    ("markdown-bold", "README.md", "{human}", "- **User:** admin\n- **Password:** @S@"),
    (
        "markdown-table",
        "servers.md",
        "{human}",
        "| Host | User | Password |\n|---|---|---|\n| nas01 | admin | @S@ |",
    ),
    (
        "csv-export",
        "logins.csv",
        "{strong}",
        "name,url,username,password\nPayroll,https://pay.larkfield.io,ana,@S@",
    ),
    (
        "log-generated",
        "mysqld.log",
        "{alnum:1}{mixed:11}",
        "[Note] [Server] A temporary password is generated for root@localhost: @S@",
    ),
    (
        "log-repr",
        "app.log",
        "{human}",
        "DEBUG loaded DbConfig(host='db1', user='api', password='@S@', port=5432)",
    ),
    (
        "output-next-line",
        "terminal.txt",
        "{hex:32}",
        "Please use the following password to proceed to installation:\n\n@S@",
    ),
    ("output-cat", "terminal.txt", "{bytes:24}", "$ cat /run/secrets/db_password\n@S@"),
    (
        "output-grep",
        "terminal.txt",
        "{random}",
        "$ grep -rn PASS deploy/\ndeploy/prod.env:14:LDAP_BIND_PASS=@S@",
    ),
    (
        "diff-removed",
        "fix.patch",
        "{human}",
        '@@ -8,1 +8,1 @@\n-    password = "@S@"\n+    password = os.environ["DB_PASSWORD"]',
    ),
    ("comment-credentials", "Admin.java", "{plain}", "// prod creds: admin:@S@"),
    (
        "comparison",
        "admin.php",
        "{human}",
        "if ($_POST['password'] === '@S@') {\n    $_SESSION['admin'] = true;\n}",
    ),
    ("expect-script", "login.exp", "{plain}", 'expect "Password:"\nsend "@S@\\r"'),
)


def samples(seed: int = 1) -> list[Sample]:
    """Return 160 "token" and 160 "labelled" samples. The seed changes only the secret values."""
    rng = random.Random(seed)
    result: list[Sample] = []
    for kind, rows in (("token", _TOKENS), ("labelled", _LABELLED)):
        for name, file, template, text in rows:
            secret = _expand(template, rng)
            result.append(Sample(kind, name, file, text.replace(_SLOT, secret), secret))
    return result
