# Installs or upgrades hnode @VERSION@ on Windows, and puts its folder on the user's PATH.
#
# HNODE_INSTALL_DIR  where the program goes (default ~\.local\bin)
# HNODE_FROM         the URL or folder that has the archive (default: where this script came from)

# In a block, so that `irm ... | iex` changes no setting of the terminal.
& {
    $ErrorActionPreference = 'Stop'
    $ProgressPreference = 'SilentlyContinue'
    $file = '@FILE win32-x64@'
    $from = $env:HNODE_FROM, '@URL@', $PSScriptRoot, $PWD.Path | Where-Object { $_ } | Select-Object -First 1
    $folder = if ($env:HNODE_INSTALL_DIR) { $env:HNODE_INSTALL_DIR } else { Join-Path $HOME '.local\bin' }
    $folder = (New-Item -ItemType Directory -Force -Path $folder).FullName
    $program = Join-Path $folder 'hnode.exe'
    $scratch = Join-Path $folder ".hnode-$([guid]::NewGuid())"
    $archive = Join-Path ([IO.Directory]::CreateDirectory($scratch).FullName) 'archive.zip'
    try {
        try {
            if ($from -match '://') { (New-Object Net.WebClient).DownloadFile("$from/$file", $archive) }
            else { Copy-Item -LiteralPath (Join-Path $from $file) -Destination $archive }
        } catch {
            throw "hnode was not installed: $from/$file could not be had. Set HNODE_FROM to the URL or folder that has it. $_"
        }
        if ((Get-FileHash -LiteralPath $archive -Algorithm SHA256).Hash -ne '@SHA256 win32-x64@') {
            throw "hnode was not installed: $from/$file is damaged, or of another release. Get it again."
        }
        Add-Type -AssemblyName System.IO.Compression.FileSystem
        [IO.Compression.ZipFile]::ExtractToDirectory($archive, $scratch)
        # A running program can be moved but not deleted. It goes at a later upgrade.
        if (Test-Path -LiteralPath $program) { [IO.File]::Move($program, "$scratch.old") }
        [IO.File]::Move([IO.Path]::Combine($scratch, ($file -replace '\.zip$'), 'hnode.exe'), $program)
    } finally {
        Get-ChildItem -LiteralPath $folder -Filter '.hnode-*' -Force |
            Remove-Item -Recurse -Force -ErrorAction SilentlyContinue
    }
    "Installed hnode @VERSION@ as $program"

    if (($env:PATH -split [IO.Path]::PathSeparator) -notcontains $folder) {
        # From the registry, so that each %VARIABLE% in it stays as it is written.
        $key = [Microsoft.Win32.Registry]::CurrentUser.CreateSubKey('Environment')
        $path = @($key.GetValue('Path', '', 'DoNotExpandEnvironmentNames') -split ';' | Where-Object { $_ })
        if ($path -notcontains $folder) { $key.SetValue('Path', ($path + $folder) -join ';', 'ExpandString') }
        # Any change made this way has Explorer read the variables again.
        [Environment]::SetEnvironmentVariable('HNODE_INSTALLING', [NullString]::Value, 'User')
        $env:PATH += ";$folder"
        "Added $folder to your PATH. Other terminals have it once they are opened again."
    }
    'Next: hnode setup'
}
