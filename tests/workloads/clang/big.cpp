#include <future>
#include <iostream>
#include <map>
#include <random>
#include <regex>
int main()
{
    std::regex r("a+b");
    std::wregex w(L"a");
    std::map<std::string, int> m;
    std::cout << std::regex_replace("aab", r, "x") << std::regex_match(L"a", w);
    auto f = std::async([] { return 1; });
    return f.get();
}
