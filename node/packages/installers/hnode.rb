class Hnode < Formula
  desc "@SUMMARY@"
  version "@VERSION@"
  license any_of: ["MIT", "Apache-2.0"]

  on_macos do
    on_arm do
      url "@URL@/@FILE darwin-arm64@"
      sha256 "@SHA256 darwin-arm64@"
    end
    on_intel do
      url "@URL@/@FILE darwin-x64@"
      sha256 "@SHA256 darwin-x64@"
    end
  end
  on_linux do
    on_arm do
      url "@URL@/@FILE linux-arm64@"
      sha256 "@SHA256 linux-arm64@"
    end
    on_intel do
      url "@URL@/@FILE linux-x64@"
      sha256 "@SHA256 linux-x64@"
    end
  end

  def install
    bin.install "hnode"
    doc.install "THIRD-PARTY.txt"
    generate_completions_from_executable(bin/"hnode", "completions")
  end

  test do
    system bin/"hnode", "demo"
  end
end
