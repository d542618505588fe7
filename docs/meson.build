install_man('man/neardnsd.8', 'man/neardns.conf.5', 'man/neardnsctl.1', 'man/neardns-node.8')
