"""The methods of fitting: a file each, behind the one protocol in protocol.py."""
